conjux_layer(mcmc USES derivation LIBRARIES Eigen3::Eigen)
