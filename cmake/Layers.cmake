# Compiler settings shared by every target of the project.
function(conjux_configure target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wno-missing-field-initializers -fno-math-errno
    $<$<BOOL:${CONJUX_WERROR}>:-Werror>)
  # The library may be linked into a shared object. Hidden symbols cannot be interposed, so calls stay direct.
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # Names in the anonymous namespaces of one directory must therefore differ.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONJUX_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# conjux_layer(name [SOURCES more...] [USES layers...] [LIBRARIES targets...])
# One static library of the directory's sources. A layer must exist before another uses it, so there is no cycle.
function(conjux_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(conjux_${name} STATIC ${sources} ${LAYER_SOURCES})
  conjux_configure(conjux_${name})
  foreach(used IN LISTS LAYER_USES)
    if(NOT TARGET conjux_${used})
      message(FATAL_ERROR "Layer ${name} may not use ${used}, which comes after it")
    endif()
    target_link_libraries(conjux_${name} PUBLIC conjux_${used})
  endforeach()
  target_link_libraries(conjux_${name} PRIVATE fmt::fmt ${LAYER_LIBRARIES})
endfunction()
