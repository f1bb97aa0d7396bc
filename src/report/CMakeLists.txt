assay_add_part(report SOURCES html.cc markdown.cc plot.cc terminal.cc text.cc)
