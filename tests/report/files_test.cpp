// Output files, and draws written to them and read back.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <random>

#include "lang/error.hpp"
#include "runtime/report/coda.hpp"
#include "runtime/report/draws_csv.hpp"
#include "runtime/report/numbers.hpp"
#include "runtime/report/read_draws.hpp"
#include "runtime/report/stan_csv.hpp"
#include "tests/catch.hpp"
#include "tests/temporary_directory.hpp"

namespace {
bool should_linkat_fail = false;
}

// Mocks the C library's linkat to simulate a network file system, which cannot link an open file.
extern "C" int linkat(int fromfd, const char* from, int tofd, const char* to, int flags) noexcept {
  errno = EPERM;
  return should_linkat_fail ? -1 : static_cast<int>(::syscall(SYS_linkat, fromfd, from, tofd, to, flags));
}

namespace conjux {
namespace {

namespace fs = std::filesystem;

void save_file(const fs::path& path, std::string_view text) {
  Outputs outputs;
  outputs.open(path).write(text);
  outputs.commit();
}

Draws make_small_draws() {
  return {{{"tau.b", "tau.b"}, {"S[1,2]", "S"}, {"S[2,1]", "S"}, {"a[St Louis]", "a"}},
          {{0.5, 1, -2, 1e-7, 0.5, 1, 3, 2.25}, {0.1, 1, 0, 4, -0.1, 1, 0, 1e20}}};
}

TEST_CASE_METHOD(TemporaryDirectory, "an output replaces its file only on commit") {
  should_linkat_fail = GENERATE(true, false);
  write_file("out", "old");
  fs::permissions(resolve_path("out"), fs::perms::owner_read | fs::perms::owner_write);
  Outputs outputs;
  outputs.open(resolve_path("out")).write("abandoned");
  CHECK(read_file("out") == "old");
  CHECK(list_file_names().size() == 1);

  fs::create_symlink("out", resolve_path("link"));
  const std::string text = std::string(1'500'000, 'x') + "end";
  save_file(resolve_path("link"), text);
  CHECK((read_file("out") == text));
  CHECK(fs::is_symlink(resolve_path("link")));
  CHECK(fs::status(resolve_path("out")).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(list_file_names().size() == 2);
}

TEST_CASE_METHOD(TemporaryDirectory, "opening an invalid path or an input path throws") {
  write_file("data", "x");
  fs::create_symlink("data", resolve_path("soft"));
  fs::create_hard_link(resolve_path("data"), resolve_path("hard"));
  fs::create_symlink("cycle", resolve_path("cycle"));
  fs::create_symlink("report", resolve_path("dangling"));
  Outputs outputs(std::vector{resolve_path("data")});
  outputs.open(resolve_path("dangling"));
  for (const char* name :
       {"data", "./data", "soft", "hard", "./report", "cycle", "missing/out", "data/out", ".", "new/"}) {
    INFO(name);
    CHECK_THROWS_AS(outputs.open(resolve_path(name)), Error);
  }
  CHECK_THROWS_AS(outputs.open(""), Error);
}

TEST_CASE_METHOD(TemporaryDirectory, "pipes and open descriptors are written in place") {
  REQUIRE(::mkfifo(resolve_path("pipe").c_str(), 0600) == 0);
  const int reader = ::open(resolve_path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  save_file(resolve_path("pipe"), "abc");
  std::string received(8, ' ');
  CHECK(::read(reader, received.data(), received.size()) == 3);
  CHECK(fs::is_fifo(resolve_path("pipe")));
  ::close(reader);

  // Like /dev/stdout redirected with >>.
  write_file("log", "first ");
  const int log_descriptor = ::open(resolve_path("log").c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink(fmt::format("/dev/fd/{}", log_descriptor), resolve_path("stdout"));
  save_file(resolve_path("stdout"), "second");
  CHECK(read_file("log") == "first second");
  ::close(log_descriptor);
}

TEST_CASE("numbers are written in their shortest exact form") {
  std::mt19937_64 random(1);
  std::size_t mismatch_count = 0;
  const auto check_number = [&](double x) {
    mismatch_count += std::isfinite(x) && x != 0 && format_exact(x) != fmt::format("{}", x);
  };
  for (int i = 0; i < 50'000; ++i) {
    const auto integer = static_cast<double>(static_cast<std::int64_t>(random()) >> (i % 63));
    check_number(integer / std::pow(10, i % 26));
    check_number(std::bit_cast<double>(random()));
  }
  CHECK(mismatch_count == 0);
  CHECK(format_exact(-0.0) == "0");
  CHECK(format_exact(-HUGE_VAL) == "-Inf");
  CHECK(format_exact(-kUndefined) == "NaN");
}

TEST_CASE_METHOD(TemporaryDirectory, "the CSV of draws") {
  Outputs outputs;
  const Draws draws = make_small_draws();
  CsvWriter writer(outputs.open(resolve_path("draws.csv")), draws.columns, 2);
  writer.append_rows(3, draws.chains[0]);
  writer.append_rows(4, draws.chains[1]);
  outputs.commit();
  CHECK(read_file("draws.csv") ==
        ".chain,.iteration,.draw,tau.b,\"S[1,2]\",\"S[2,1]\",a[St Louis]\n"
        "3,1,5,0.5,1,-2,1e-07\n3,2,6,0.5,1,3,2.25\n4,1,7,0.1,1,0,4\n4,2,8,-0.1,1,0,1e+20\n");
  const Draws loaded = read_draws(std::vector{resolve_path("draws.csv")});
  CHECK(loaded.chains == make_small_draws().chains);
  CHECK(loaded.columns[3].name == "a[St Louis]");
  CHECK(loaded.columns[2].variable == "S");
  CHECK((loaded.columns[1].constant && loaded.columns[2].discrete && !loaded.columns[2].constant &&
         !loaded.columns[0].discrete));
}

TEST_CASE_METHOD(TemporaryDirectory, "chains streamed to separate files merge into the full run") {
  constexpr std::size_t kRowCount = 20'000;
  Draws draws{{{"a[\"x\"]", "a"}, {"b", "b"}}, {{}, {}}};
  std::mt19937_64 random(2);
  for (std::vector<double>& chain : draws.chains) {
    for (std::size_t i = 0; i < 2 * kRowCount; ++i) {
      chain.push_back(i > 1 && random() % 2 == 0 ? chain[i - 2] : std::normal_distribution()(random));
    }
  }
  for (const std::size_t chain : {1, 2}) {
    Outputs outputs;
    CsvWriter writer(outputs.open(resolve_path(std::to_string(chain))), draws.columns, kRowCount, 3);
    writer.append_rows(chain, std::span(draws.chains[chain - 1]).first(14));
    writer.append_rows(chain, std::span(draws.chains[chain - 1]).subspan(14));
    outputs.commit();
  }
  const Draws merged = read_draws(std::vector{resolve_path("2"), resolve_path("1")});
  const bool is_equal = merged.chains == draws.chains;
  CHECK(is_equal);
  CHECK(merged.columns[0].name == draws.columns[0].name);
}

TEST_CASE_METHOD(TemporaryDirectory, "the columns of a file of draws may come in any order") {
  write_file("ours", ".chain,.iteration,.draw,a,b\n1,1,1,0.5,7\n");
  write_file("from R", "\"\",\"b\",\"a\",\".Chain\",\".iteration\"\n\"1\",8,0.25,2,1\n");
  CHECK(read_draws(std::vector{resolve_path("ours"), resolve_path("from R")}).chains ==
        std::vector<std::vector<double>>{{0.5, 7}, {0.25, 8}});
}

TEST_CASE_METHOD(TemporaryDirectory, "incompatible files of draws are rejected") {
  const std::string header = ".chain,.iteration,.draw,a\n";
  write_file("first", header + "1,1,1,0.5\n1,2,2,0.6\n");
  for (const std::string& other :
       {header + "1,1,1,0\n1,2,2,0\n", header + "2,1,3,0\n", header + "2,1,3,0\n2,3,5,0\n",
        header + "2,1,3,u\n2,2,4,v\n", header + "NA,1,3,0\nNA,2,4,0\n",
        std::string(".chain,.iteration,.draw,b\n2,1,3,0\n2,2,4,0\n"), std::string("a\n1\n")}) {
    INFO(other);
    write_file("other", other);
    CHECK_THROWS_AS(read_draws(std::vector{resolve_path("first"), resolve_path("other")}), Error);
  }
}

TEST_CASE_METHOD(TemporaryDirectory, "CODA files") {
  Outputs outputs;
  CodaFiles files(outputs, resolve_path("CODA").string(), 2);
  files.append_draws(make_small_draws(), 101, 10);
  CHECK(!fs::exists(resolve_path("CODAindex.txt")));
  outputs.commit();
  CHECK(read_file("CODAindex.txt") == "tau.b 1 2\nS[2,1] 3 4\nS[1,2] 5 6\n\"a[St Louis]\" 7 8\n");
  CHECK(read_file("CODAchain2.txt") == "101 0.1\n111 -0.1\n101 0\n111 0\n101 1\n111 1\n101 4\n111 1e+20\n");
}

TEST_CASE_METHOD(TemporaryDirectory, "CmdStan files") {
  Outputs outputs;
  StanFiles files(outputs, resolve_path("fit").string(), 2);
  files.write({.draws = make_small_draws(), .thin = 5});
  outputs.commit();
  CHECK(read_file("fit-1.csv")
            .contains("\nlp__,tau_b,S.1.1,S.2.1,S.1.2,S.2.2,a.1\n0,0.5,NaN,-2,1,NaN,1e-07\n0,0.5,NaN,3,1,NaN,2.25\n# "
                      "\n#  Elapsed Time:"));
  CHECK(read_file("fit-2.csv").find("num_samples = 10\n") != std::string::npos);

  StanFiles colliding_files(outputs, resolve_path("clash").string(), 1);
  colliding_files.write({.draws = {{{"a.b", "a.b"}, {"a_b", "a_b"}, {"c[2]", "c"}, {"c[0]", "c"}}, {{1, 2, 3, 4}}}});
  outputs.commit();
  CHECK(read_file("clash-1.csv").contains("lp__,a_b,a_b_2,c.1,c.2\n0,1,2,3,4\n"));
}

TEST_CASE_METHOD(TemporaryDirectory, "CmdStan files with NUTS statistics") {
  const TransitionStats stats{.log_density = -3.5,
                              .energy = 4.25,
                              .step_size = 0.5,
                              .acceptance_rate = 0.75,
                              .tree_depth = 2,
                              .leapfrog_count = 7,
                              .is_divergent = true};
  Outputs outputs;
  StanFiles(outputs, resolve_path("fit").string(), 1)
      .write({.draws = {{{"x", "x"}}, {{9}}},
              .stats = {.has_nuts = true, .chains = {{stats}}},
              .nuts = NutsDiagnostics{.max_tree_depth = 10, .step_sizes = {0.5}}});
  outputs.commit();
  const std::string text = read_file("fit-1.csv");
  CHECK(text.contains("algorithm = hmc\n"));
  CHECK(
      text.contains("\nlp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,x\n# Adaptation "
                    "terminated\n# Step size = 0.5\n"));
  CHECK(text.contains("\n-3.5,0.75,0.5,2,7,1,4.25,9\n"));
}

}  // namespace
}  // namespace conjux
