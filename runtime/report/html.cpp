// Writes the HTML report. Text and tables are plain HTML; plot data are stored in attributes that the script reads.
#include "runtime/report/html.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/diagnostics/bins.hpp"
#include "runtime/report/explain.hpp"
#include "runtime/report/formula_text.hpp"
#include "runtime/report/plot.hpp"
#include "runtime/report/terminal.hpp"

namespace conjux {
namespace {

constexpr std::size_t kMaxTableRows = 1000;
constexpr std::size_t kMaxSourceBytes = 200'000;
constexpr std::size_t kMaxDerivationBytes = 1'000'000;
constexpr std::size_t kMaxGraphNodes = 80;

std::string format_element(std::string_view tag, std::string_view text, std::string_view css_class = {}) {
  if (text.empty()) return {};
  return fmt::format("<{0}{1}>{2}</{0}>\n", tag, css_class.empty() ? "" : fmt::format(" class=\"{}\"", css_class),
                     escape_html(text));
}

std::string format_attribute(std::string_view name, std::string_view text) {
  return text.empty() ? "" : fmt::format(" data-{}=\"{}\"", name, escape_html(text));
}

// Keeps enough significant digits to resolve the range of `values` in a plot, however far from zero they are.
std::string format_attribute(std::string_view name, const std::vector<double>& values) {
  const std::vector<double> sorted = sort_finite(values);
  const double range = sorted.empty() ? 0 : sorted.back() - sorted.front();
  const double relative_magnitude = range > 0 ? std::max(-sorted.front(), sorted.back()) / range : kUndefined;
  const int digit_count = static_cast<int>(std::fmin(5 + std::log10(relative_magnitude) + 0.5, 16));
  std::string text;
  for (const double x : values) {
    text += std::isinf(x) ? (x < 0 ? "-Infinity" : "Infinity") : fmt::format("{:.{}g}", x, digit_count);
    text += ' ';
  }
  return text.empty() ? "" : fmt::format(" data-{}=\"{}\"", name, std::string_view(text).substr(0, text.size() - 1));
}

std::string format_figure(const Plot& plot) {
  std::string html =
      fmt::format("<figure class=\"plot{}{}\"", plot.is_wide ? " wide" : "", plot.has_integer_x ? " whole" : "") +
      format_attribute("title", plot.title) + format_attribute("x-title", plot.x_title) +
      format_attribute("y-title", plot.y_title) + format_attribute("top", std::vector{plot.y_max}) + ">\n";
  for (const std::string& row : plot.row_labels)
    html += "<data class=\"row\"" + format_attribute("name", row) + "></data>\n";
  for (const PlotLayer& layer : plot.layers) {
    html += "<data class=\"layer\"" + format_attribute("mark", layer.mark) + format_attribute("colour", layer.colour) +
            format_attribute("legend", layer.legend) + format_attribute("x", layer.x) + format_attribute("y", layer.y) +
            format_attribute("x2", layer.x2) + format_attribute("y2", layer.y2) + "></data>\n";
  }
  return html + "</figure>\n";
}

std::string format_figures(const std::vector<PlotGroup>& groups) {
  std::string html;
  for (const PlotGroup& group : groups) {
    if (group.plots.empty()) continue;
    html +=
        format_element("h3", group.header) + format_element("p", group.caption, "caption") + "<div class=\"plots\">\n";
    for (const Plot& plot : group.plots) html += format_figure(plot);
    html += "</div>\n";
  }
  return html;
}

// After its first line, a message may have a source excerpt with carets.
std::string format_messages(std::span<const std::string> texts, std::string_view css_class) {
  std::string html;
  for (const std::string_view text : texts) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    html += format_element("p", text.substr(0, end), css_class) +
            format_element("pre", text.substr(std::min(end + 1, text.size())));
  }
  return html;
}

std::string format_graph_figure(std::span<const GraphNode> graph) {
  constexpr std::array<std::string_view, 4> kRoles{"unknown", "observed", "derived", "given"};
  if (graph.size() > kMaxGraphNodes)
    return format_element("p", fmt::format("The graph has {} variables, which are too many to draw.", graph.size()),
                          "caption");
  std::string html = "<div><figure class=\"graph\" data-title=\"graph\">\n";
  for (const GraphNode& node : graph) {
    html += "<data class=\"node\"" + format_attribute("name", node.name) +
            format_attribute("role", kRoles.at(static_cast<std::size_t>(node.role))) +
            format_attribute("parents", std::vector<double>(node.parents.begin(), node.parents.end())) + '>';
    for (const std::string& plate : node.plates) html += "<data" + format_attribute("name", plate) + "></data>";
    html += "</data>\n";
  }
  return html + "</figure>\n" +
         format_element("p",
                        "Shaded: observed. Open: latent. Dashed: deterministic. No outline: constant. A plate repeats "
                        "its contents.",
                        "caption") +
         "</div>\n";
}

// Omits the directory, because reports are shared.
std::string get_file_name(const Source& source) { return std::filesystem::path(source.name).filename().string(); }

// Reverses the terminal's line wrapping and hanging indent.
std::string unwrap_lines(std::string text) {
  for (std::size_t offset = text.find("\n   "); offset != std::string::npos; offset = text.find("\n   ", offset))
    text.replace(offset, text.find_first_not_of(' ', offset + 1) - offset, " ");
  return text;
}

std::string format_source_listing(const Source& source) {
  std::string text;
  for (const char c : std::string_view(source.text).substr(0, kMaxSourceBytes)) {
    if (c != '\r') text += c == '\t' ? "    " : std::string(1, c);
  }
  return format_element("pre", source.text.size() > kMaxSourceBytes ? text + "\n(truncated)" : text, "source");
}

std::string format_model_section(const ReportContents& contents) {
  std::string html = "<div class=\"model\">\n" + format_source_listing(*contents.sources.front()) +
                     format_graph_figure(contents.graph) + "</div>\n";
  for (const auto& source : std::span(contents.sources).subspan(1))
    html += "<details>" + format_element("summary", get_file_name(*source)) + format_source_listing(*source) +
            "</details>\n";
  return html;
}

std::string format_derivation_section(const Posterior& posterior) {
  std::string html;
  for (const auto& [title, lines] : collect_derivations(posterior)) {
    std::string step = format_element("h3", title);
    for (const DerivationLine& line : lines) {
      step += format_messages({&line.caption, 1}, {});
      if (has_formula(line)) step += "<div class=\"formula\">" + to_mathml(line.formula) + "</div>\n";
    }
    if (html.size() + step.size() > kMaxDerivationBytes)
      return html +
             format_element("p", "The rest is too long for this page; conjux explain --steps prints it.", "note");
    html += step;
  }
  return html;
}

std::string format_html_table(std::vector<TextColumn> columns) {
  remove_empty_columns(columns);
  if (columns.empty()) return {};
  std::string html = "<div class=\"table\"><table>\n<thead><tr>";
  for (const TextColumn& column : columns) html += "<th>" + escape_html(column.header) + "</th>";
  html += "</tr></thead>\n";
  for (std::size_t row = 0; row < columns.front().entries.size(); ++row) {
    html += "<tr>";
    for (const TextColumn& column : columns) {
      html +=
          (column.align == Align::Left ? "<td class=\"text\">" : "<td>") + escape_html(column.entries[row]) + "</td>";
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string format_summary_section(const Posterior& posterior) {
  const std::size_t variable_count = posterior.variables.size();
  const auto shown_variables = std::span(posterior.variables).first(std::min(variable_count, kMaxTableRows));
  std::vector<TextColumn> columns = make_summary_columns(shown_variables);
  TextColumn& distribution_column = columns.emplace_back(TextColumn{"", Align::Left});
  for (const Marginal& marginal : shown_variables)
    distribution_column.entries.push_back(marginal.distribution ? format_named_distribution(*marginal.distribution)
                                                                : "");
  std::string html = format_html_table(std::move(columns));
  if (variable_count > shown_variables.size())
    html += format_element(
        "p", fmt::format("{} more rows are omitted; --json lists them.", variable_count - shown_variables.size()),
        "note");
  html += format_element("p", format_fit_section(posterior), "lines");
  for (const Estimator& estimator : posterior.estimators)
    html += format_element("p", format_estimator_section(estimator), "lines");
  return html + format_messages(posterior.notes, "note");
}

std::string format_diagnostic_warnings(const Posterior& posterior) {
  return format_element("p",
                        posterior.trustworthy ? "" : "Convergence diagnostics failed, so these results are unreliable.",
                        "warning verdict") +
         format_messages(posterior.warnings, "warning");
}

}  // namespace

std::string format_html_report(const Posterior& posterior, const ReportContents& contents) {
  const ModelChecks& checks = contents.checks;
  const std::array<std::pair<std::string_view, std::string>, 5> sections{{
      {"Model", format_model_section(contents)},
      {"Posterior", format_summary_section(posterior) + format_figures(make_posterior_plots(posterior, checks.priors))},
      {"Fit", format_figures(make_check_plots(checks)) + format_messages(checks.omissions, "note")},
      {"Draws", format_figures(make_draw_plots(posterior, checks.priors, contents.graph))},
      {"Derivation", format_derivation_section(posterior)},
  }};
  std::string contents_list;
  std::string body;
  for (const auto& [name, html] : sections) {
    if (html.empty()) continue;
    contents_list += fmt::format("<a href=\"#{0}\">{0}</a>", name);
    body += fmt::format("<section id=\"{0}\">\n<h2>{0}</h2>\n{1}</section>\n", name, html);
  }
  const std::string title = escape_html(get_file_name(*contents.sources.front()));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>
{1}</style>
</head>
<body>
<header>
<h1>{0}</h1>
{2}<nav>{3}</nav>
{4}<noscript><p class="warning">The plots need JavaScript.</p></noscript>
</header>
{5}<footer>Made by {6}, with seed {7}. Plots are drawn with Vega, whose licence is in the source of this page.</footer>
<script>
{8}</script>
</body>
</html>
)",
                     title, kPageStyle, format_element("p", unwrap_lines(format_method_section(posterior)), "lines"),
                     contents_list, format_diagnostic_warnings(posterior), body, escape_html(contents.producer),
                     posterior.seed, kPageScript);
}

}  // namespace conjux
