conjux_test(platform)
