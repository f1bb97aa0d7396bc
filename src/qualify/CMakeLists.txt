assay_add_part(qualify COLD "^(commands|machine|manifest|record|shell|trees)"
  PARTS report LIBRARIES crypto hwy)
