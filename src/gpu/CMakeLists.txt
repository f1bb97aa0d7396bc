if(ASSAY_CUDA)
  # The static runtime opens the driver only when it is first called.
  assay_add_part(gpu EXCLUDE no_cuda LIBRARIES cudart_static)
  target_link_libraries(assay_gpu PRIVATE ${CMAKE_DL_LIBS} pthread rt)
  target_include_directories(assay_gpu SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  assay_add_part(gpu EXCLUDE "cuda_runtime|libraries")
endif()
