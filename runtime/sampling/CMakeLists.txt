conjux_layer(sampling USES problem LIBRARIES Threads::Threads)
