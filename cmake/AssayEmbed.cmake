# Builds files into a target. Each becomes `std::string_view assay::embedded::<name>()`, where the
# name is the file's in lower case, with an underscore for its dot.
function(assay_embed target)
  foreach(path IN LISTS ARGN)
    get_filename_component(path ${path} ABSOLUTE)
    get_filename_component(file ${path} NAME)
    string(MAKE_C_IDENTIFIER ${file} name)
    string(TOLOWER ${name} name)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.cpp)
    add_custom_command(OUTPUT ${source} DEPENDS ${path} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
      COMMAND ${CMAKE_COMMAND} -DPATH=${path} -DNAME=${name} -DSOURCE=${source}
        -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
    target_sources(${target} PRIVATE ${source})
  endforeach()
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${PATH} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  file(WRITE ${SOURCE} "#include <string_view>
namespace assay::embedded {
using namespace std::string_view_literals;
std::string_view ${NAME}() { return \"${escaped}\"sv; }
}
")
endif()
