conjux_test(math)
