// Data files in every format, as spreadsheets, R and WinBUGS write them.
#include "runtime/data/read.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lang/error.hpp"
#include "tests/catch.hpp"

namespace conjux {
namespace {

// "[2,2] 1 2 3 4", with any levels after a bar.
std::string format_array(const DataArray& array) {
  std::string text = fmt::format("[{}] {}", fmt::join(array.shape, ","), fmt::join(array.values, " "));
  if (!array.levels.empty()) text += fmt::format(" | {}", fmt::join(array.levels, "/"));
  return text;
}

// The requested arrays of a file, formatted, or the error message.
std::string parse_and_format(const std::string& name, const std::string& text, ArrayOrder order = ArrayOrder::Unknown) {
  const std::vector<std::string> requested_names{"g", "x", "y"};
  try {
    std::string formatted;
    for (const auto& [key, array] : parse_data({name, text}, requested_names, order).arrays) {
      formatted += fmt::format("{}{}{}", formatted.empty() ? "" : "; ", key, format_array(array));
    }
    return formatted;
  } catch (const Error& error) {
    return error.what();
  }
}

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

void check_parsed(const std::string& name, Cases cases) {
  for (const auto& [text, expected] : cases) {
    INFO(text);
    CHECK(parse_and_format(name, text) == expected);
  }
}

void check_rejected(const std::string& name, Cases cases) {
  for (const auto& [text, cause] : cases) {
    const std::string message = parse_and_format(name, text);
    INFO(text.substr(0, 200) << "\n" << message);
    CHECK(message.find("error: ") != std::string::npos);
    CHECK(message.find(cause) != std::string::npos);
  }
}

TEST_CASE("a table parses identically in every dialect") {
  for (const std::string text : {
           "x,g\n1.5,b\n-2,a\n,b\n",
           "x,g\r\n1.5,b\r\n-2,a\r\nNA,b",
           "x,g\r1.5,b\r-2,a\rNaN,b\r",
           "x\tg\n1.5\tb\n-2\ta\n\tb\n",
           "x;g\n1,5;b\n-2;a\n;b\n",
           "x|g\n1.5|b\n-2|a\n|b\n",
           "sep=:\nx:g\n1.5:b\n-2:a\n:b\n",
           "x   g\n 1.5  b\n-2\ta\nNA b  \n",
           "\"x\",\"g\"\n\"1,5\",\"b\"\n\"-2\",\"a\"\n\"\",\"b\"\n",
           "\"x\" \"g\"\n\"1\" 1.5 \"b\"\n\"2\" -2 \"a\"\n\"3\" NA \"b\"\n",
           "x\tg\nr7\t1.5\tb\nr8\t-2\ta\nr9\tNA\tb\n",
           "\"\",\"x\",\"g\"\n\"1\",1.5,\"b\"\n\"2\",-2,\"a\"\n\"3\",NA,\"b\"\n",
           "Values of x and g\n\nx,g\n1.5,b\n-2,a\n,b\n",
           "Survey,,\nExported,2024,\n,,\nx,g,\n1.5,b,\n,,\n-2,a,\n,b,\n,,\n",
           " X , G \n 1.5 , b \n  \n −2 , a\n n/a , b\n",
           "x,g\n1.5\u00A0,b\n\u00A0–2,a\u00A0\n\u00A0,b\n",
           "x,g\n+15e-1,b,\n-2.0,a,\n.,b,\n",
           "note,x,g,note\n\"a,\n\"\"b\"\"\",1.5,b,#DIV/0!\n6\" pipe,-2,a,1.2.3\n\"so\" so,,b,x;y\n",
       }) {
    INFO(text);
    CHECK(parse_and_format("t.csv", text) == "g[3] 2 1 2 | a/b; x[3] 1.5 -2 nan");
    CHECK(parse_and_format("t.txt", text) == "g[3] 2 1 2 | a/b; x[3] 1.5 -2 nan");
  }
}

TEST_CASE("columns are numbers, logicals or factors") {
  check_parsed("t.csv", {
                            {"x\n1,5\n4,25\n3\n", "x[3] 1.5 4.25 3"},
                            {"A title\nx\n1\n\"\"\n3\n\n", "x[3] 1 nan 3"},
                            {"x y\nTRUE T\nfalse F\n", "x[2] 1 0; y[2] 1 0"},
                            {"\"x\"\n\"a\" 1.5\n\"b\" 2\n", "x[2] 1.5 2"},
                            {"x\nInf\n-inf\n1e-999\n", "x[3] inf -inf 0"},
                            {"x,X\n1,2\n", "x[1] 1"},
                            {"x;y\n1,250;3\n", "x[1] 1.25; y[1] 3"},
                            {"g\nSt Louis\nLe Sueur\n", "g[2] 2 1 | Le Sueur/St Louis"},
                            {"g\nPlot x\nPlot y\nPlot x\n", "g[3] 1 2 1 | Plot x/Plot y"},
                            {"g\n0\n1-2\n3+\nNA\n", "g[4] 1 2 3 nan | 0/1-2/3+"},
                            {"g\nZo\u00EB\nZoe\u0308\nnull\n", "g[3] 1 1 2 | Zo\u00EB/null"},
                            {"g,x\n\"a \"\"b\"\"\",1\n\"a \\\"b\\\"\",2\n", "g[2] 1 1 | a \"b\"; x[2] 1 2"},
                            {"g,x\n\"C:\\\",1\ntotal,2\ntotal,3\n", "g[3] 1 2 2 | C:\\/total; x[3] 1 2 3"},
                        });
  const std::vector<std::string> requested_names{"n", "N", "Größe"};
  const DataFile file = parse_data({"t.csv", "GRÖSSE,n,other\n1,2,3\n"}, requested_names);
  CHECK(file.names == std::vector<std::string>{"GRÖSSE", "n", "other"});
  CHECK(file.arrays.size() == 2);
  CHECK(file.arrays.at("Größe").origin == "t.csv");
}

TEST_CASE("similar labels remain distinct levels, with a warning") {
  const std::vector<std::string> requested_names{"g"};
  for (const std::string similar_label : {"AB", "ab.", "ａｂ"}) {
    const DataFile file = parse_data({"t.csv", "g\nab\n" + similar_label}, requested_names);
    CHECK(file.arrays.at("g").levels.size() == 2);
    CHECK(file.warnings.size() == 1);
  }
  const DataFile padded = parse_data({"t.csv", std::string("g\nab\nab\0", 8)}, requested_names);
  CHECK(padded.arrays.at("g").levels.size() == 1);
  CHECK(padded.warnings.empty());
}

TEST_CASE("an ambiguous row gives a warning") {
  const auto collect_warnings = [](const std::string& text) {
    return fmt::format("{}", fmt::join(parse_data({"t.csv", text}, std::vector<std::string>{"x"}).warnings, "\n"));
  };
  CHECK(collect_warnings("x name\n2 St Louis\n3 Le Sueur\n").starts_with("t.csv:2:1: the rows have one field more"));
  CHECK(collect_warnings("id,x\n1,5\n#2,50\n3,6\n").starts_with("t.csv:3:1: this row is read as data"));
  CHECK(collect_warnings("\"x\"\n\"a\" 1\n\"b\" 2\n").empty());
  CHECK(collect_warnings("  x y\n1 5 6\n2 7 8\n").empty());
  CHECK(collect_warnings("x y\n1 5 6\n2 7 8\n").contains("one field more"));
  CHECK(collect_warnings("x,y\n1,2\n,\n3,4\n").contains("row of empty fields"));
  CHECK(collect_warnings("x,y\n\"1\",\"\"\n\n,4\n,\n").empty());
  CHECK(collect_warnings("id,x\n#1,5\n#2,6\n").empty());
}

TEST_CASE("an empty line in a single column, or a missing header field, is rejected") {
  check_rejected("t.csv", {
                              {"x\n1\n\n3\n", "missing value in row 2"},
                              {"x\r\n\r\n2\r\n", "missing value in row 1"},
                              {"x\r1\r\r3\r", "missing value in row 2"},
                              {"x,y\n1,2,50\n2,4,60\n", "could be a value or a row name"},
                              {"x;y\na;2;50\nb;4;60\n", "could be a value or a row name"},
                          });
}

TEST_CASE("a row that sums or averages other rows is rejected") {
  check_rejected("t.csv", {
                              {"g,x\na,1\nb,2\nAll sites,3\n", "row 3 looks like a summary"},
                              {"g,x\nTotal,3\na,1\nb,2\n", "row 1 looks like a summary"},
                              {"g,x\na,1\nb,2\nAvg.,1.5\nSD,0.71\n", "row 3 looks like a summary"},
                              {"y,g,x\n1,a,1\n1,b,2\n1,Total,3\n2,a,4\n2,b,5\n2,Total,9\n", "row 3 looks like"},
                              {"g,x\na,12\nb,31\nc,25\nd,18\nGesamt,86\n", "row 5 looks like a summary"},
                              {"x\n1.2\n3.1\n2.5\n1.8\n8.6\n", "row 5 looks like a summary"},
                          });
  check_parsed("t.csv", {
                            {"x\n1\n2\n3\n", "x[3] 1 2 3"},
                            {"x\n10\n20\n30\n40\n100\n", "x[5] 10 20 30 40 100"},
                            {"id,x\nAll Saints,4\nb,1\nc,2\n", "x[3] 4 1 2"},
                        });
}

TEST_CASE("a known factor keeps labels that look like numbers or logicals") {
  const std::vector<std::string> names{"g"};
  for (const Source& source :
       {Source{"t.csv", "g\nT\nF\n"}, Source{"t.json", R"({"g": ["T", "F"]})"}, Source{"t.R", R"(g <- c("T", "F"))"}}) {
    CHECK(format_array(parse_data(source, names, ArrayOrder::Unknown, names).arrays.at("g")) == "[2] 2 1 | F/T");
  }
  CHECK(format_array(parse_data({"t.csv", "g\n007\n1.0\n"}, names, ArrayOrder::Unknown, names).arrays.at("g")) ==
        "[2] 1 2 | 007/1.0");
}

TEST_CASE("an invalid or ambiguous table is rejected with the row, the column and the cause") {
  check_rejected("t.csv", {
                              {"y,x\n1,2\n3,4O\n5,6\n", "t.csv:3:3: error: row 2, column 'x': '4O' is not a number"},
                              {"x\n<0.5\n<0.5\n0.7\n", "row 1, column 'x'"},
                              {"x\n1e999\n1\n", "'1e999' is not a number"},
                              {"x,y\n\"1,250.5\",1\n\"2,000.5\",2\n", "not a plain number"},
                              {"x\n$12\n$13\n", "not a plain number"},
                              {"x,y\n\"1,250\",1\n7,2\n", "decimal or a thousands separator"},
                              {"x;y\n1.250;1\n7;2\n", "decimal or a thousands separator"},
                              {"x;y\n12.000;1,5\n", "different separators"},
                              {"x\n1,5\n2,5\n", "could follow a row name"},
                              {"x,y\n1,2\n3\n5,6\n", "row 2 has 1 field, but the header has 2"},
                              {"x,y\n1,2\n3,4,5\n5,6\n", "row 2 has a value in column 3"},
                              {"x,y\n7,5,2\n3,4,5\n", "row 1 has a value in column 3"},
                              {"x,y,\n1,2,\n3,4,5\n5,6,\n", "row 2 has a value in column 3"},
                              {"x,x\n1,2\n", "columns 1 and 2 could both be 'x'"},
                              {"x,g\n1,\"a\n2,\"b\"\n", "never closed"},
                              {"id,x\na,1\nb,2\nTotal,3\n", "row 3 looks like a summary"},
                              {"id,site,x\n1,a,1\n,Total (all),1\n", "row 2 looks like a summary"},
                              {"x\ty\n1.5\t2\t3\n2.5\t4\t6\n", "row 1 has a value in column 3"},
                              {"x;y\n7;2;3\n7;4;6\n", "row 1 has a value in column 3"},
                              {"1,2\n3,4\n", "no header"},
                              {"x,y\n", "no rows"},
                              {" \n", "is empty"},
                              {std::string("PK\3\4\0\0", 6), "not UTF-8 text"},
                          });
}

TEST_CASE("JSON") {
  check_parsed("t.json", {
                             {R"({"x": [[1, null], [true, 4.5]], "y": 3})", "x[2,2] 1 nan 1 4.5; y[] 3"},
                             {R"({"g": ["b", null, "a"], "x": []})", "g[3] 2 nan 1 | a/b; x[0] "},
                             {R"({"x": [1, "NA", "-Inf"], "y": ["1.5", "2"]})", "x[3] 1 nan -inf; y[2] 1.5 2"},
                             {R"({"other": {"x": [[1], 2, "a"]}, "X": 2, "y": 1})", "y[] 1"},
                         });
  check_rejected("t.json", {
                               {R"({"x": [[1, 2], [3]]})", "x[2] has length 1, but earlier rows have length 2"},
                               {R"({"x": [1, [2]]})", "x[2] is a list"},
                               {R"({"x": [[], 2]})", "x[2] is a single value"},
                               {R"({"x": [[[]], [1]]})", "x[2,1] is a single value"},
                               {R"({"x": [1, "a", "b"]})", "x, element 2: 'a' is not a number"},
                               {R"({"x": {"a": 1}})", "x is an object"},
                               {R"({"x": 1, "x": 2})", "given twice"},
                               {R"([{"x": 1}])", "one object"},
                               {"{\n\"x\": [1,]}", "t.json:2:9"},
                               {"{\"x\":" + std::string(200'000, '['), "limit of 32 dimensions"},
                           });
}

TEST_CASE("R dumps are column-major") {
  const std::string matrix = "x[2,3] 1 3 5 2 4 6";
  check_parsed(
      "t.txt",
      {
          {"x <-\nstructure(1:6, dim = 2:3, dimnames = list(c(\"a\", \"b\"), NULL))\n", matrix},
          {"\"x\" <-\nstructure(c(1, 2, 3, # three\n4, 5, 6), .Dim = as.integer(c(2, 3)))", matrix},
          {"`x` = matrix(1:6, ncol = 3)", matrix},
          {"x <- matrix(c(1, 3, 5, 2, 4, 6), 2, byrow = TRUE)", matrix},
          {"x <- array(1:12, c(2, 3, 2))", "x[2,3,2] 1 7 3 9 5 11 2 8 4 10 6 12"},
          {"x <- c(a = 3L, NA_real_, -Inf, 1e+05, TRUE, -1:1); y <- 2", "x[8] 3 nan -inf 100000 1 -1 0 1; y[] 2"},
          {"x <-\nnumeric(0)\ny <-\n3:1\n", "x[0] ; y[3] 3 2 1"},
          {R"(g <- structure(c(2L, 1L, NA), levels = c("lo", "hi"), class = "factor"))", "g[3] 2 1 nan | lo/hi"},
          {R"(g <- structure(1:2, .Label = c("9", "10"), class = "factor"))", "g[2] 1 2 | 9/10"},
          {R"-(g <- c("b#)", "\u00e9", NA))-", "g[3] 1 2 nan | b#)/é"},
          {"\".RNG.name\" <- \"base::Wichmann-Hill\"\nf <- function(a) {\n a + 1\n}\nz <- 1:1e12\nx <- 1", "x[] 1"},
          {R"(d <- structure(list(x = 1:2, g = c("u", "v")), class = "data.frame", row.names = c(NA, -2L)))",
           "g[2] 1 2 | u/v; x[2] 1 2"},
          {R"(structure(list(1, 2), .Names = c("y", "x")))", "x[] 2; y[] 1"},
      });
  std::string nested = "x <- ";
  for (int i = 0; i < 1000; ++i) nested += "c(";
  check_rejected("t.R", {
                            {"x <- structure(1:5, dim = 2:3)", "hold 6 values, but 5 are given"},
                            {"x <- structure(1:6, .dim = 2:3)", "is spelt"},
                            {"x <- c(1, 2 3)", "t.R:1:11: error: '2 3' is not a value"},
                            {"x <- c(1, , 3)", "a value is missing"},
                            {"x <- c(1, 2", "never closed"},
                            {"x <- rnorm(3)", "cannot be read"},
                            {"x <- 1\n+2", "expected name <- value"},
                            {"x <- 1:4e9", "limit of 100 million"},
                            {R"(g <- structure(1:3, levels = c("a", "b")))", "codes from 1 to 2"},
                            {nested + std::string(1000, ')'), "nested deeper"},
                        });
}

TEST_CASE("WinBUGS lists are row-major, and an ambiguous list requires --array-order") {
  const std::string row_major = "x[2,3] 1 2 3 4 5 6";
  const std::string column_major = "x[2,3] 1 3 5 2 4 6";
  const std::string winbugs = "list(x = structure(.Data = c(1,2,3,4,5,6), .Dim = c(2,3)))";
  const std::string ambiguous = "list(x = structure(c(1,2,3,4,5,6), .Dim = c(2,3)))";
  check_parsed("t.txt", {
                            {"# Data\n" + winbugs, row_major},
                            {"list(x = structure(1:6, dim = 2:3))", column_major},
                            {"list(x = structure(1:6, .Dim = c(2L, 3L)))", column_major},
                            {"list(y = 1.0E-6,\n x = structure(c(1, .5), .Dim = c(1, 2)))", "x[1,2] 1 0.5; y[] 1e-06"},
                        });
  check_rejected("t.txt",
                 {{ambiguous, "--array-order"}, {"data <- " + winbugs, "--array-order"}, {"list(1)", "no name"}});
  CHECK(parse_and_format("t.txt", ambiguous, ArrayOrder::RowMajor) == row_major);
  CHECK(parse_and_format("t.txt", ambiguous, ArrayOrder::ColumnMajor) == column_major);
  CHECK(parse_and_format("t.txt", winbugs, ArrayOrder::ColumnMajor) == column_major);
}

TEST_CASE("WinBUGS rectangular tables") {
  check_parsed("t.txt", {
                            {"x[] y[,2] y[, 1] z[]\n1 2 3 a\n4 NA 6 b\nEND\n", "x[2] 1 4; y[2,2] 3 2 6 nan"},
                            {"list(g = 2)\nx[,1,1] x[,1,2]\n1\n2\nEND\ny[]\n7\n", "g[] 2; x[1,1,2] 1 2; y[1] 7"},
                        });
  check_rejected("t.txt", {
                              {"x[] y[]\n1\n2 3\n4\nEND", "row 1 does not have 2 fields"},
                              {"x[,1] x[,3]\n1 2\nEND", "do not form a complete array"},
                              {"x[] y[]\n1 b\nEND", "row 1, column 'y[]'"},
                          });
}

TEST_CASE("--set values") {
  for (const auto& [text, expected] : Cases{
           {"x=16", "[] 16"},
           {"x = [ .5, -2 ]", "[2] 0.5 -2"},
           {"x=[[1,NA],[3,4]]", "[2,2] 1 nan 3 4"},
           {R"(x=["b, c","a"])", "[2] 2 1 | a/b, c"},
           {"`x`=[b,a]", "[2] 2 1 | a/b"},
           {"x=[]", "[0] "},
       }) {
    const auto [name, array] = parse_set_option(text);
    CHECK(name == "x");
    CHECK(format_array(array) == expected);
  }
  for (const char* text :
       {"x", "=1", "x=", "x=abc", "x=1,2", "x=[1,2", "x=[1,,2]", "x=[1,b]", "x=[[1],2]", "x=[1 2]"}) {
    INFO(text);
    CHECK_THROWS_AS(parse_set_option(text), Error);
  }
  CHECK_THROWS_AS(parse_set_option("x=" + std::string(200'000, '[')), Error);
}

}  // namespace
}  // namespace conjux
