# Times one of R's packages: peers.R JOB DATA. JOB is a table of one row, which names the peer.
# Prints the seconds, and the log-likelihood where the peer gives one.
paths <- commandArgs(trailingOnly = TRUE)
job <- as.list(read.csv(paths[1]))
x <- read.csv(paths[2])
start <- job[startsWith(names(job), "start_")]
start <- if (length(start)) setNames(start, sub("start_", "", names(start)))

packages <- switch(job$peer,
  mclust = , ranking = , bootstrap = "mclust",
  fitdist = , fitdistcens = c("fitdistrplus", "actuar"),
  bootdist = "fitdistrplus",
  fitDist = "gamlss",
  glm.nb = "MASS",
  poLCA = , restarts = "poLCA",
  flexmix = , binomials = "flexmix"
)
for (name in packages) suppressMessages(library(name, character.only = TRUE))

drayleigh <- function(x, scale, log = FALSE) dweibull(x, 2, scale * sqrt(2), log)
dpareto_from_1 <- function(x, shape) shape / x^(shape + 1)
dshifted_t <- function(x, df, location, scale) dt((x - location) / scale, df) / scale
dbeta_of_12 <- function(x, a, b) choose(12, x) * beta(x + a, 12 - x + b) / beta(a, b)

work <- switch(job$peer,
  mclust = function() Mclust(drop(as.matrix(x)), G = job$k, modelNames = job$model, verbose = FALSE)$loglik,
  ranking = function() Mclust(drop(as.matrix(x)), G = seq_len(job$k), verbose = FALSE)$loglik,
  bootstrap = function() {
    mclustBootstrapLRT(x[, 1], "V", nboot = 999, maxG = 1, verbose = FALSE)
    NaN
  },
  fitdist = function() fitdist(x[, 1], job$model, start = start, weights = x$count)$loglik,
  bootdist = function() bootdist(fitdist(x[, 1], job$model), niter = 200)$fitpart$loglik,
  fitdistcens = function() fitdistcens(x, job$model)$loglik,
  fitDist = function() -fitDist(x[, 1], type = job$model)$G.deviance / 2,
  glm.nb = function() glm.nb(Claims ~ offset(log(Holders)), x)$twologlik / 2,
  poLCA = function() poLCA(as.matrix(x + 1) ~ 1, x, nclass = job$k, verbose = FALSE)$llik,
  restarts = function() {
    poLCA(as.matrix(x) ~ 1, x, nclass = job$k, nrep = job$starts, calc.se = FALSE, na.rm = FALSE,
          verbose = FALSE)$llik
  },
  flexmix = function() {
    items <- as.matrix(x[names(x) != "count"])
    flexmix(items ~ 1, weights = x$count, k = job$k, model = FLXMCmvbinary(),
            control = list(minprior = 0.005))@logLik
  },
  binomials = function() {
    flexmix(cbind(Deaths, Total - Deaths) ~ 1, x, k = job$k, model = FLXMRglm(family = "binomial"))@logLik
  }
)

# The processor's clock ticks in milliseconds, so a short run is timed by the wall's, which can only
# overstate it.
timed <- function() {
  used <- sum(proc.time()[1:2])
  began <- Sys.time()
  value <- work()
  wall <- as.numeric(Sys.time() - began, units = "secs")
  c(min(wall, sum(proc.time()[1:2]) - used + 0.001), value)
}

# The peers report their failed starts and families at length.
options(warn = -1, try.outFile = nullfile())
set.seed(1)
runs <- matrix(timed())
if (job$peer %in% c("poLCA", "flexmix", "binomials")) {
  runs <- replicate(30, timed())
  took <- mean(runs[1, ]) / max(mean(runs[2, ] > job$level - 0.02), 1 / 30)
} else {
  if (runs[1] < 2) runs <- cbind(runs, replicate(min(30, ceiling(0.3 / runs[1])), timed()))
  took <- min(runs[1, ])
}
cat("\n", took, sprintf("%.6f", max(runs[2, ])), "\n")
