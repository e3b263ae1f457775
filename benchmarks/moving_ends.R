# Fits a GEV to each column of a table. Prints the seconds taken, and then each log-likelihood.
library(evd)
maxima <- as.matrix(read.csv(commandArgs(trailingOnly = TRUE)[1], header = FALSE))
height <- function(x) tryCatch(-fgev(x)$deviance / 2, error = function(e) -Inf)
took <- system.time(heights <- suppressWarnings(apply(maxima, 2, height)))
cat(took[["elapsed"]], sprintf("%.10f", heights), "\n")
