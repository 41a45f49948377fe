if(NOT TARGET conjux_api)
  return()
endif()
conjux_test(models LIBRARIES conjux::conjux)
