# What `cmake --install` puts in place: for a wheel the shared library alone, and otherwise both
# libraries, the header, and the files for find_package and pkg-config. The tree can be moved.

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  install(TARGETS bsvd LIBRARY DESTINATION bsvd)
  return()
endif()

set_target_properties(bsvd PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(NOT BSVD_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(bsvd_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/bsvd)

# Apart, since the static library may need the CUDA toolkit, and the shared one never does.
foreach(library bsvd bsvd_static)
  install(TARGETS ${library} EXPORT ${library}-targets
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${library}-targets NAMESPACE bsvd:: DESTINATION ${bsvd_package_dir})
endforeach()
install(FILES include/bsvd.h TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/bsvd)

configure_file(cmake/bsvd-config.cmake.in bsvd-config.cmake @ONLY)
write_basic_package_version_file(bsvd-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/bsvd-config.cmake ${PROJECT_BINARY_DIR}/bsvd-config-version.cmake
        DESTINATION ${bsvd_package_dir})

file(RELATIVE_PATH bsvd_path_to_headers
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(bsvd_static_libs "-pthread -lm")
if(BSVD_HAVE_CUDA)
  get_target_property(bsvd_cudart CUDA::cudart_static IMPORTED_LOCATION)
  set(bsvd_static_libs "${bsvd_cudart} -ldl -lrt ${bsvd_static_libs}")
endif()
configure_file(cmake/bsvd.pc.in bsvd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/bsvd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
