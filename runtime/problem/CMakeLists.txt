conjux_layer(problem USES mcmc)
