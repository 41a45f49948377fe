# The distribution library is compiled in, as the initialisers of an array of names and texts.
file(GLOB library_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/library/*.cjx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library_files})
set(entries "")
foreach(path IN LISTS library_files)
  cmake_path(GET path FILENAME file_name)
  file(READ ${path} text)
  string(APPEND entries "{\"${file_name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT library_files.inc @ONLY CONTENT "@entries@")

conjux_layer(api USES assessment diagnostics report LIBRARIES Threads::Threads)
target_include_directories(conjux_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(conjux_api PRIVATE CONJUX_VERSION="${PROJECT_VERSION}")
