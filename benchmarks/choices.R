# The least processor time of a few calls of fitDist on one column: choices.R FILE TYPE
suppressMessages(library(gamlss))
arguments <- commandArgs(TRUE)
x <- read.csv(arguments[1])[[1]]
once <- function() {
  took <- system.time(capture.output(suppressWarnings(fitDist(x, type = arguments[2]))))
  took[["user.self"]] + took[["sys.self"]]
}
first <- once()
cat(if (first > 2) first else min(first, once()))
