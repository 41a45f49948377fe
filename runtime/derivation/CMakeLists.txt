conjux_layer(derivation USES analysis diagnostics)
