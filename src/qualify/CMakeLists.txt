assay_add_part(qualify
  SOURCES
    commands.cc compare.cc elements.cc gate.cc hash.cc limits.cc machine.cc manifest.cc process.cc record.cc
    record_json.cc record_page.cc run.cc runner.cc shell.cc statistics.cc trees.cc trial.cc
  LIBRARIES crypto hwy)
target_link_libraries(assay_qualify PRIVATE assay::report)
