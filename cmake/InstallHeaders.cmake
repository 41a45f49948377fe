# Installs the public headers from `source_dir`, and those that they include, under `header_dir`.
set(pending
  runtime/api/conjux.hpp runtime/distributions/registry.hpp
  runtime/distributions/families/common.hpp runtime/distributions/families/matrices.hpp)
set(installed "")
cmake_path(ABSOLUTE_PATH header_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
while(pending)
  list(POP_FRONT pending header)
  list(APPEND installed ${header})
  cmake_path(GET header PARENT_PATH directory)
  file(INSTALL "${source_dir}/${header}" DESTINATION "${header_dir}/${directory}")
  file(STRINGS "${source_dir}/${header}" includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND pending ${includes})
  list(REMOVE_ITEM pending ${installed})
endwhile()
