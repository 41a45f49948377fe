# The manual shows the examples' files as they are, and its calls of conjux succeed.
function(require_shown page)
  file(READ ${ROOT}/docs/${page} text)
  foreach(example IN LISTS ARGN)
    file(READ ${ROOT}/examples/${example} content)
    string(FIND "${text}" "\n${content}```" place)
    if(place EQUAL -1)
      message(SEND_ERROR "docs/${page} does not show examples/${example} as it is")
    endif()
  endforeach()
endfunction()

# Between them, the page's calls must print each of the other arguments, which the page must quote.
function(require_printed page)
  file(STRINGS ${ROOT}/docs/${page} calls REGEX "^conjux ")
  set(printed "")
  foreach(call IN LISTS calls)
    string(REGEX REPLACE "^conjux " "" call "${call}")
    separate_arguments(arguments UNIX_COMMAND "${call}")
    execute_process(COMMAND ${PROGRAM} ${arguments} WORKING_DIRECTORY ${ROOT} OUTPUT_VARIABLE output
      COMMAND_ERROR_IS_FATAL ANY)
    string(APPEND printed "${output}")
  endforeach()
  file(READ ${ROOT}/docs/${page} text)
  foreach(expected IN LISTS ARGN)
    string(FIND "${printed}" "${expected}" in_output)
    string(FIND "${text}" "${expected}" in_page)
    if(in_output EQUAL -1 OR in_page EQUAL -1)
      message(SEND_ERROR "docs/${page} and its calls should both have '${expected}'. They printed:\n${printed}")
    endif()
  endforeach()
endfunction()

require_shown(extending.md extending/rayleigh.cjx extending/waves.cjx extending/gauge.cjx outside/rayleigh.cpp)
require_shown(library.md outside/CMakeLists.txt outside/main.cpp)
# Each height adds x^2 / 2 to the scale, and one that is not censored adds 1 to the shape.
require_printed(extending.md "InvGamma(shape = 6, scale = 5.17)" "InvGamma(shape = 6, scale = 14.17)")
# log(0.5) + lgamma(87) - 87 log(240.5), less the log factorials of the counts.
require_printed(comparing.md "-204.251")
