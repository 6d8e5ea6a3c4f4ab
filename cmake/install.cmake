# What `cmake --install` puts in place: for a wheel the shared library and the headers, and otherwise
# both libraries, the headers, and the files for find_package and pkg-config. The tree can be moved.

function(bsvd_install_headers destination)
  install(DIRECTORY include/ ${bsvd_generated_dir}/ DESTINATION ${destination} COMPONENT headers)
endfunction()

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  install(TARGETS bsvd LIBRARY DESTINATION bsvd)
  bsvd_install_headers(bsvd/include)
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
install(TARGETS bsvd_headers EXPORT bsvd-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
bsvd_install_headers(${CMAKE_INSTALL_INCLUDEDIR})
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
foreach(package bsvd bsvd-headers)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
