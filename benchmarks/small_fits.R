# Times R's packages for the benchmarks. Each row of the given table is one job; each line printed
# holds its seconds and the share of runs that reached the row's log-likelihood.
suppressMessages({
  library(mclust)
  library(poLCA)
  library(flexmix)
  library(fitdistrplus)
  library(actuar)
  library(MASS)
})

drayleigh <- function(x, scale, log = FALSE) dweibull(x, 2, scale * sqrt(2), log)
dpareto_from_1 <- function(x, shape) shape / x^(shape + 1)
dshifted_t <- function(x, df, location, scale) dt((x - location) / scale, df) / scale
dbeta_of_12 <- function(x, a, b) choose(12, x) * beta(x + a, 12 - x + b) / beta(a, b)

timed <- function(work) {
  start <- Sys.time()
  value <- work()
  c(as.numeric(Sys.time() - start, units = "secs"), value)
}

work_for <- function(job) {
  x <- read.csv(job$path)
  start <- as.list(job[startsWith(names(job), "start_")])
  start <- if (length(start)) setNames(start, sub("start_", "", names(start)))
  switch(job$peer,
    mclust = function() Mclust(drop(as.matrix(x)), G = job$k, modelNames = job$model, verbose = FALSE)$loglik,
    fitdist = function() fitdist(x[, 1], job$model, start = start, weights = x$count)$loglik,
    bootdist = function() nrow(bootdist(fitdist(x[, 1], job$model), niter = 200)$estim),
    fitdistcens = function() fitdistcens(x, job$model)$loglik,
    glm.nb = function() glm.nb(Claims ~ offset(log(Holders)), x)$twologlik / 2,
    binomials = function() {
      flexmix(cbind(Deaths, Total - Deaths) ~ 1, x, k = job$k, model = FLXMRglm(family = "binomial"))@logLik
    },
    bootstrap = function() {
      mclustBootstrapLRT(x[, 1], "V", nboot = 999, maxG = 1, verbose = FALSE)$p.value[1]
    },
    poLCA = function() poLCA(as.matrix(x + 1) ~ 1, x, nclass = job$k, verbose = FALSE)$llik,
    flexmix = function() {
      items <- as.matrix(x[names(x) != "count"])
      flexmix(items ~ 1, weights = x$count, k = job$k, model = FLXMCmvbinary(),
              control = list(minprior = 0.005))@logLik
    }
  )
}

set.seed(1)
jobs <- read.csv(commandArgs(trailingOnly = TRUE)[1])
for (i in seq_len(nrow(jobs))) {
  job <- jobs[i, ]
  work <- work_for(job)
  first <- timed(work)[1]
  random <- job$peer %in% c("poLCA", "flexmix", "binomials")
  runs <- replicate(if (random) 30 else max(2, min(30, floor(1 / first))), timed(work))
  if (random) {
    cat(mean(runs[1, ]), mean(runs[2, ] > job$level - 0.02), "\n")
  } else {
    cat(min(runs[1, ]), 1, "\n")
  }
}
