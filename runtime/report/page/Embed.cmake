# Writes page.cpp, which holds the report's style and script as two strings.
find_path(CONJUX_VEGA_DIR vega-view.min.js PATHS /usr/share/javascript/vega /usr/local/share/javascript/vega
  DOC "The directory of Vega's browser modules (Debian: libjs-vega)" REQUIRED)

function(conjux_read_part path result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

conjux_read_part(${CMAKE_CURRENT_LIST_DIR}/page.css style)
conjux_read_part(${CMAKE_CURRENT_LIST_DIR}/vega-licence.txt licence)
conjux_read_part(${CMAKE_CURRENT_LIST_DIR}/modules.js script)
string(PREPEND script "/*\n${licence}*/\n")
# Debian ships Vega in modules, with no bundle. These are the ones that the page needs.
foreach(module
    canvas dataflow encode event-selector expression format functions loader parser runtime scale scenegraph selection
    statistics time transforms util view view-transforms)
  conjux_read_part(${CONJUX_VEGA_DIR}/vega-${module}.min.js text)
  string(APPEND script "define.next = 'vega-${module}';\n${text}\n")
endforeach()
foreach(name plots graph page)
  conjux_read_part(${CMAKE_CURRENT_LIST_DIR}/${name}.js text)
  string(APPEND script "${text}")
endforeach()

file(CONFIGURE OUTPUT page.cpp @ONLY CONTENT [[
#include <string_view>
namespace conjux {
using namespace std::literals;
extern constexpr std::string_view kPageStyle = R"embedded(@style@)embedded"sv;
extern constexpr std::string_view kPageScript = R"embedded(@script@)embedded"sv;
}
]])
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
