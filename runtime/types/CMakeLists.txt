conjux_layer(types)
