# Times one of R's regressions on one file. It prints the mean seconds of a run, and the share of
# runs that reached the given log-likelihood. Only those with random starts can miss it.
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1], stringsAsFactors = TRUE)
job <- arguments[2]
level <- as.numeric(arguments[3])
suppressMessages(library(arguments[4], character.only = TRUE))

work <- switch(job,
  "school_absence negative_binomial" = function() logLik(glm.nb(Days ~ ., d)),
  "school_absence poisson" = function() logLik(glm(Days ~ ., poisson, d)),
  "articles mixture" = function() logLik(zeroinfl(art ~ . | ., d, dist = "negbin")),
  "capacitors weibull" = function() logLik(survreg(Surv(time, status) ~ temperature + voltage, d)),
  "bcg_trials gaussian" = function() logLik(rma(effect, sei = error, mods = ~latitude, data = d, method = "ML")),
  "abdomens gaussian" = function() logLik(gamlss(y ~ x, sigma.formula = ~x, data = d, trace = FALSE)),
  "tones mixture" = function() regmixEM(d$tuned, d$stretchratio, k = 2)$loglik,
  "patents mixture" = function() logLik(flexmix(patents ~ log_spending, d, k = 3, model = FLXMRglm(family = "poisson"))),
  "cheating mixture" = function() poLCA(cbind(LIEEXAM, LIEPAPER, FRAUD, COPYEXAM) ~ GPA, d, verbose = FALSE)$llik,
  "recurrences generalized_gamma" = function() flexsurvreg(Surv(years, event) ~ group + sigma(group), data = d, dist = "gengamma")$loglik,
  "recurrences weibull" = function() flexsurvreg(Surv(years, event) ~ group + shape(group), data = d, dist = "weibull")$loglik,
  "winter_heat gev" = function() -fevd(value, d, location.fun = ~oscillation, scale.fun = ~oscillation, use.phi = TRUE)$results$value
)

timed <- function() {
  start <- Sys.time()
  capture.output(value <- tryCatch(as.numeric(work()), error = function(e) -Inf))
  c(as.numeric(Sys.time() - start, units = "secs"), value)
}

set.seed(1)
invisible(timed())
random <- arguments[4] %in% c("mixtools", "flexmix", "poLCA")
runs <- replicate(if (random) 30 else 7, timed())
cat(if (random) mean(runs[1, ]) else min(runs[1, ]), mean(runs[2, ] > level - 0.02), "\n")
