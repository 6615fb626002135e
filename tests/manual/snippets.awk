# Makes one source of the Markdown blocks in `language`, which is "cpp" or "c". Their #include lines
# go first. A block that defines a function stays outside any; another becomes a function's body.

function place(line) { return "#line " line " \"" page "\"\n" }

function refuse(why) {
  print why >"/dev/stderr"
  refused = 1
  exit 1
}

function expect_closed() {
  if (fence != "") refuse(page ":" opened_at ": this block is never closed")
}

function add_snippet(name) {
  name = "snippet_" ++count
  body = place(opened_at + 1) body
  if (!defines_function) code = code "void " name "(void) {\n" body "}\n"
  else if (language == "cpp") code = code "namespace " name " {\n" body "}\n"
  else code = code body
}

FNR == 1 {
  expect_closed()
  page = FILENAME
}

/^ *```/ && fence == "" {
  fence = tolower($0)
  sub(/^ *`+ */, "", fence)
  sub(/[ \r].*/, "", fence)
  fence = fence == "" ? "text" : fence ~ /^(c\+\+|cxx|cc)$/ ? "cpp" : fence
  margin = index($0, "`")
  opened_at = FNR
  body = previous = ""
  defines_function = in_main = 0
  next
}

/^ *```/ {
  if (fence == language) add_snippet()
  fence = ""
  next
}

fence == language {
  line = substr($0, margin)
  if (line ~ /^#include/) {
    includes = includes place(FNR) line "\n"
    line = ""
  }
  head = line == "{" ? previous " {" : line
  if (head ~ /^[a-z_][^=(]*\(.*\) \{$/ && head !~ /^(if|else|for|while|switch) /) defines_function = 1
  if (head ~ /^int main\(/) in_main = 1
  if (in_main && line == "}") {  # Inside a namespace it is an ordinary function.
    line = "return 0; }"
    in_main = 0
  }
  body = body line "\n"
  previous = line
}

END {
  if (refused) exit 1
  expect_closed()
  if (count == 0) refuse("found no " language " block")
  printf "%s#include \"%s.inc\"\n%s", includes, language, code
  print count " " language " snippets" >"/dev/stderr"
}
