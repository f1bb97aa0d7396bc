assay_require_header(boost/archive/iterators/base64_from_binary.hpp libboost-dev)
assay_add_part(report COLD .)
