find_package(nlohmann_json REQUIRED)

conjux_test(cli LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(test_cli PRIVATE CONJUX_PROGRAM="$<TARGET_FILE:conjux>")
add_dependencies(test_cli conjux)

# Between them, these models have every kind of plot. The script alone takes the whole gallery.
find_program(CONJUX_CHROMIUM NAMES chromium chromium-browser)
if(CONJUX_CHROMIUM)
  add_test(NAME browser COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reports_in_browser.sh $<TARGET_FILE:conjux>
    models/coin.cjx models/mixture.cjx models/uniform-location.cjx)
  set_tests_properties(browser PROPERTIES ENVIRONMENT CHROMIUM=${CONJUX_CHROMIUM})
endif()

add_test(NAME manual COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:conjux> -DROOT=${PROJECT_SOURCE_DIR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.cmake)
add_test(NAME examples COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.sh $<TARGET_FILE:conjux>)
