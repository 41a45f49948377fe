// The syntax tree that both grammars produce.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lang/source.hpp"

namespace conjux::syntax {

enum class Kind : std::uint8_t {
  Number,  // `number`; NA is NaN
  Name,    // `name`
  String,  // "Ramsey", a factor level: `name`
  Call,    // `name`(children...). Operators are calls too: + - * / ^ @ % < <= > >= == != and or not, and unary "neg"
  Index,   // children[0][children[1], ...]
  Range,   // children[0]:children[1]
  All,     // an index that is `:` or empty
  List,    // [children...]
  If,      // if children[0] then children[1] else children[2]
};

struct Expression {
  Kind kind = Kind::Number;
  Span span;
  double number = 0;
  std::string name;
  std::string keyword;  // "sd" in Normal(0, sd = 1); empty for a positional argument
  std::vector<Expression> children;
};

// for variable in values, where values is a Range or any vector of data, such as levels(county).
struct Loop {
  std::string variable;
  Span span;
  Expression values;
};

// `target ~ value` or `target = value`, with the loops around it, outermost first.
struct Statement {
  Span span;
  std::vector<std::shared_ptr<const Loop>> loops;
  Expression target;  // a Name, or an Index of a Name
  Expression value;
  bool is_stochastic = false;
};

struct DataDeclaration {
  std::string name;
  Span span;
  std::optional<Expression> value;
};

// BUGS: var x[N, 2]
struct ShapeDeclaration {
  std::string name;
  Span span;
  std::vector<Expression> extents;
};

// estimate target by statistic
struct Estimate {
  Span span;
  Expression target;
  Expression statistic;
};

// function name(parameters) = body
struct Function {
  std::string name;
  Span span;
  std::vector<std::string> parameters;
  Expression body;
};

// distribution Name(parameters) { require ...; support ...; logpdf ...; cdf ...; random ... }
struct DistributionDefinition {
  std::string name;
  Span span;
  std::vector<std::string> parameters;
  std::vector<int> ranks;  // of each parameter: 1 where it is written `cuts[]`, otherwise 0
  std::vector<Expression> requirements;
  std::string variable;  // x in `support x in ...`
  bool is_discrete = false;
  Expression lower;
  Expression upper;
  Expression log_density;
  std::optional<Expression> cdf;
  std::optional<Expression> random;  // a draw, as a formula in uniform() and normal()
};

enum class Dialect : std::uint8_t { Native, Bugs };

struct Program {
  Dialect dialect = Dialect::Native;
  std::vector<std::shared_ptr<const Source>> sources;  // the model first, then its imports
  std::vector<DataDeclaration> data;
  std::vector<ShapeDeclaration> shapes;
  std::vector<Statement> data_block;  // BUGS: data { }, which runs once before the model
  std::vector<Statement> statements;
  std::vector<Estimate> estimates;
  std::vector<Function> functions;
  std::vector<DistributionDefinition> distributions;
};

}  // namespace conjux::syntax
