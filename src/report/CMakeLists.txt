assay_add_part(report SOURCES html.cc line_plot.cc markdown.cc plot.cc terminal.cc text.cc)
