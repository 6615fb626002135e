# Joins the page's files into the two strings that go around a report's data.
set(scripts data.js format.js dom.js tips.js scale.js canvas.js view.js gestures.js explorer.js
            address.js markers.js tables.js frames.js statistics.js distribution.js tracks.js
            boxes.js timeline.js flames.js selected.js findings.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css ${scripts})

# A page cannot import from itself, so the modules become one, and their private names must differ.
set(script "")
foreach(name IN LISTS scripts)
  file(READ ${name} text)
  string(REGEX REPLACE "\nimport {[^}]*} from '[^']*';" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(READ page.css style)

# The page's Content-Security-Policy names its script and its style by their SHA-256, in base64.
function(gputap_policy_hash out text)
  set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  string(REGEX MATCHALL "..." groups "${hex}00")
  set(encoded "")
  foreach(group IN LISTS groups)
    foreach(part ">> 6" "& 63")
      math(EXPR at "0x${group} ${part}")
      string(SUBSTRING ${digits} ${at} 1 digit)
      string(APPEND encoded ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${out} "'sha256-${encoded}='" PARENT_SCOPE)
endfunction()
gputap_policy_hash(script_hash "${script}")
gputap_policy_hash(style_hash "${style}")

set(data ")page\";\nextern const char* const page_after_data = R\"page(")
file(READ page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(CONFIGURE OUTPUT page_strings.cpp @ONLY CONTENT [[
namespace gputap::command {
extern const char* const page_before_data = R"page(@page@)page";
}
]])
add_library(gputap_command_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/page_strings.cpp)
