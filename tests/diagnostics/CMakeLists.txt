conjux_test(diagnostics)
