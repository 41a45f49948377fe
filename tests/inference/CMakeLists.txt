conjux_test(inference LIBRARIES conjux_api)
