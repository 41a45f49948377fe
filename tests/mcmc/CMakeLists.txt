conjux_test(mcmc LIBRARIES Eigen3::Eigen)
