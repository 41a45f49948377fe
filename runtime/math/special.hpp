// Special functions of one value, accurate far into their tails. All are thread-safe and none throws.
#pragma once

namespace conjux::special {

inline constexpr double kLogSqrtTwoPi = 0.918938533204672741780;

double log1m_exp(double x);
double softplus(double x);
double inv_logit(double x);
double log_add_exp(double a, double b);

double phi(double x);
double log_phi(double x);
double probit(double p);

double log_gamma(double x);
double digamma(double x);
double trigamma(double x);
double log_bessel_i0(double x);

// log(rate^count exp(-rate) / count!) for real count >= 0 and rate > 0, without cancellation when both are large.
double log_poisson(double count, double rate);

double log_gamma_p(double shape, double x);
double log_gamma_q(double shape, double x);
double log_beta_i(double a, double b, double x);

}  // namespace conjux::special
