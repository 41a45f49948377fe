conjux_layer(model USES distributions data)
