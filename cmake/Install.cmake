# What `cmake --install` and `cpack` deliver: the program, its models, and the library with a CMake package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS conjux)
install(FILES cli/conjux.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY models library DESTINATION ${CMAKE_INSTALL_DATADIR}/conjux OPTIONAL)

set(CONJUX_HEADER_DIR ${CMAKE_INSTALL_INCLUDEDIR}/conjux)
install(CODE "set(source_dir [[${PROJECT_SOURCE_DIR}]])\nset(header_dir [[${CONJUX_HEADER_DIR}]])")
install(SCRIPT cmake/InstallHeaders.cmake)
install(TARGETS conjux_archive)
set(CONJUX_ARCHIVE ${CMAKE_INSTALL_LIBDIR}/${CMAKE_STATIC_LIBRARY_PREFIX}conjux${CMAKE_STATIC_LIBRARY_SUFFIX})

# An exported target would also ask its users for the header-only libraries, which only the build needs.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/conjux)
configure_package_config_file(cmake/conjuxConfig.cmake.in ${PROJECT_BINARY_DIR}/package/conjuxConfig.cmake
  INSTALL_DESTINATION ${package_dir}
  PATH_VARS CONJUX_HEADER_DIR CONJUX_ARCHIVE CMAKE_INSTALL_DATADIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/conjuxConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Conjux project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, libicu-dev")  # for linking the library
include(CPack)
