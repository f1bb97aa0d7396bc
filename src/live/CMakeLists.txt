assay_require_header(zmq.hpp cppzmq-dev)
assay_add_part(live COLD "^(viewer/(describe|desk|requests|server|shelf)|find|finisher|run\\.|watch)"
  PARTS jobs LIBRARIES cbor crypto hdf5 httplib zmq)
file(GLOB page_files CONFIGURE_DEPENDS viewer/page/*)
assay_embed(assay_live ${page_files})
