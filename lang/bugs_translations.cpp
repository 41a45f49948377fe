// The BUGS translation tables, in the parameterisations of JAGS 4.3. docs/jags-functions.md documents them.
#include "lang/bugs_translations.hpp"

#include <array>

namespace conjux::grammar {

std::span<const BugsTranslation> get_bugs_functions() {
  static constexpr auto kTable = std::to_array<BugsTranslation>({
      {"abs", "x", "abs(x)"},
      {"exp", "x", "exp(x)"},
      {"log", "x", "log(x)"},
      {"sqrt", "x", "sqrt(x)"},
      {"logit", "x", "logit(x)"},
      {"cloglog", "x", "cloglog(x)"},
      {"probit", "x", "probit(x)"},
      {"round", "x", "floor(x + 0.5)"},  // JAGS rounds -2.5 to -2
      {"trunc", "x", "trunc(x)"},
      {"sin", "x", "sin(x)"},
      {"cos", "x", "cos(x)"},
      {"tan", "x", "tan(x)"},
      {"sinh", "x", "sinh(x)"},
      {"cosh", "x", "cosh(x)"},
      {"tanh", "x", "tanh(x)"},
      {"arcsin asin", "x", "asin(x)"},
      {"arccos acos", "x", "acos(x)"},
      {"arctan atan", "x", "atan(x)"},
      {"arcsinh asinh", "x", "asinh(x)"},
      {"arccosh acosh", "x", "acosh(x)"},
      {"arctanh atanh", "x", "atanh(x)"},
      {"ilogit", "x", "inv_logit(x)"},
      {"icloglog", "x", "inv_cloglog(x)"},
      {"phi", "x", "Phi(x)"},
      {"loggam", "x", "lgamma(x)"},
      {"logfact", "x", "lgamma(x + 1)"},
      {"step", "x", "x >= 0"},
      {"pow", "x, z", "x ^ z"},
      {"equals", "x, y", "equals(x, y)"},
      {"ifelse", "c, a, b", "if c then a else b"},
      {"sum", "args", "sum(args)"},
      {"prod", "args", "prod(args)"},
      {"min", "args", "min(args)"},
      {"max", "args", "max(args)"},
      {"c", "args", "concat(args)"},
      {"mean", "x", "mean(x)"},
      {"sd", "x", "sd(x)"},
      {"length", "x", "length(x)"},
      {"dim", "x", "dim(x)"},
      {"sort", "x", "sort(x)"},
      {"order", "x", "order(x)"},
      {"rank", "x", "rank(x)"},
      {"inverse", "x", "inverse(x)"},
      {"logdet", "x", "logdet(x)"},
      {"t", "x", "transpose(x)"},
      {"inprod", "a, b", "inprod(a, b)"},
      {"rep", "x, times", "rep(x, times)"},
      {"interp.lin", "x, xs, ys", "interpolate(x, xs, ys)"},
      {"dinterval", "t, cuts", "sum(t > cuts)"},
      {"dround", "t, d", "round_to(t, d)"},
      {"dsum", "args", "add(args)"},
  });
  return kTable;
}

std::span<const BugsTranslation> get_bugs_links() {
  static constexpr auto kTable = std::to_array<BugsTranslation>({
      {"log", "x", "exp(x)"},
      {"logit", "x", "inv_logit(x)"},
      {"probit", "x", "Phi(x)"},
      {"cloglog", "x", "inv_cloglog(x)"},
  });
  return kTable;
}

std::span<const BugsTranslation> get_bugs_distributions() {
  static constexpr auto kTable = std::to_array<BugsTranslation>({
      {"dbeta", "a, b", "Beta(a, b)"},
      {"dchisqr dchisq", "k", "Chi2(k)"},
      {"ddexp", "mu, tau", "Laplace(mu, 1 / tau)"},
      {"dexp", "lambda", "Exponential(rate = lambda)"},
      {"df", "n, m", "F(n, m)"},
      {"dflat", "", "Flat()"},
      {"dgamma", "r, lambda", "Gamma(r, rate = lambda)"},
      {"dgen.gamma dggamma", "r, lambda, b", "GenGamma(r, lambda, b)"},
      {"dlnorm", "mu, tau", "LogNormal(mu, prec = tau)"},
      {"dlogis", "mu, tau", "Logistic(mu, 1 / tau)"},
      {"dnchisqr dnchisq", "k, delta", "NoncentralChi2(k, delta)"},
      {"dnorm", "mu, tau", "Normal(mu, prec = tau)"},
      {"dnormmix", "mu, tau, p", "NormalMixture(normalise(p), mu, 1 / sqrt(tau))"},
      {"dnt", "mu, tau, k", "NoncentralT(k, mu * sqrt(tau), 1 / sqrt(tau))"},
      {"dpar", "alpha, c", "Pareto(c, alpha)"},
      {"dscaled.gamma", "s, df", "ScaledGamma(s, df)"},
      {"dt", "mu, tau, k", "StudentT(k, mu, 1 / sqrt(tau))"},
      {"dunif", "a, b", "Uniform(a, b)"},
      {"dweib dweibull", "v, lambda", "Weibull(v, rate = lambda)"},
      {"dbern", "p", "Bernoulli(p)"},
      {"dbetabin", "a, b, n", "BetaBinomial(n, a, b)"},
      {"dbin dbinom", "p, n", "Binomial(n, p)"},
      {"dcat", "p", "Categorical(normalise(p))"},
      {"dhyper", "n1, n2, m1, psi", "Hypergeometric(n1, n2, m1, psi)"},
      {"dnegbin dnbinom", "p, r", "NegBinomial(r, p = p)"},
      {"dordered.logit", "mu, cuts", "OrderedLogistic(mu, cuts)"},
      {"dpois", "lambda", "Poisson(lambda)"},
      {"ddirch ddirich", "alpha", "Dirichlet(alpha)"},
      {"dmnorm", "mu, Omega", "MvNormal(mu, prec = Omega)"},
      {"dmnorm.vcov", "mu, Sigma", "MvNormal(mu, cov = Sigma)"},
      {"dmt", "mu, Omega, k", "MvStudentT(k, mu, prec = Omega)"},
      {"dmulti", "p, n", "Multinomial(n, normalise(p))"},
      {"dsample", "p, k", "Sample(normalise(p), k)"},
      {"dwish", "R, k", "Wishart(k, rate = R)"},
      {"dinterval", "t, cuts", "Interval(t, cuts)"},
      {"dround", "t, digits", "Round(t, digits)"},
      {"dsum", "args", "Sum(add(args))"},
      {"sum", "args", "Sum(sum(args))"},
  });
  return kTable;
}

std::span<const BugsTranslation> get_bugs_distribution_functions() {
  static constexpr auto kTable = std::to_array<BugsTranslation>({
      {"logdensity.", "x", "logpdf(D, x)"},
      {"d", "x", "exp(logpdf(D, x))"},
      {"p", "x", "cdf(D, x)"},
      {"q", "x", "quantile(D, x)"},
  });
  return kTable;
}

}  // namespace conjux::grammar
