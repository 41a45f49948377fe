find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(conjux ${sources})
conjux_configure(conjux)
# Once installed, it still finds libraries that are not the system's own.
set_target_properties(conjux PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(conjux PRIVATE conjux_api CLI11::CLI11)

include(GNUInstallDirs)
file(RELATIVE_PATH library_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/conjux/library)
target_compile_definitions(conjux PRIVATE CONJUX_LIBRARY_FROM_BIN="${library_from_bin}")

# Loading ICU, fmt and the C++ library is a third of a small run. Each of the first two loads the third, so only
# linking all of them in helps. Debian has no archive of fmt, whose compiled part is therefore built here.
option(CONJUX_QUICK_START "Link ICU, fmt and the C++ library into the program, where that is possible" ON)
find_package(ICU REQUIRED COMPONENTS uc)
cmake_path(GET ICU_UC_LIBRARY_RELEASE PARENT_PATH icu_directory)
if(CONJUX_QUICK_START AND CMAKE_SYSTEM_NAME STREQUAL Linux AND fmt_VERSION_MAJOR EQUAL 9
   AND EXISTS ${icu_directory}/libicuuc.a AND EXISTS ${icu_directory}/libicudata.a)
  file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
namespace fmt { namespace detail {
template thousands_sep_result<char> thousands_sep_impl<char>(locale_ref);
template char decimal_point_impl<char>(locale_ref);
} }
]])
  target_sources(conjux PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # Taken whole, because it comes before the layers that call it. They name the shared one, which is then not needed.
  target_link_libraries(conjux PRIVATE
    fmt::fmt -Wl,--whole-archive ${icu_directory}/libicuuc.a -Wl,--no-whole-archive ${icu_directory}/libicudata.a)
  target_link_options(conjux PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
endif()
