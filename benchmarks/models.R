# The R side of benchmarks/models.py. Usage: Rscript models.R FOLDER THREADS
# Reads train.mtx, test.mtx and y.txt. Writes NAME.txt for each model: its seconds to fit, then
# its predictions for the test rows.
suppressMessages({
  library(Matrix)
  library(glmnet)
  library(ranger)
  library(gbm)
})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
threads <- as.integer(arguments[2])
set.seed(1)

read_counts <- function(file) {
  x <- as(readMM(file), "CsparseMatrix")
  colnames(x) <- paste0("f", seq_len(ncol(x)))
  x
}
train <- read_counts("train.mtx")
test <- read_counts("test.mtx")
y <- scan("y.txt", quiet = TRUE)
dense_train <- as.matrix(train)
dense_test <- as.matrix(test)

report <- function(name, fit, score) {
  seconds <- system.time(model <- fit)[["elapsed"]]
  writeLines(format(c(seconds, score(model)), digits = 15), paste0(name, ".txt"))
}
forest <- function(...) {
  ranger(x = dense_train, y = factor(y), num.trees = 500, probability = TRUE,
         num.threads = threads, verbose = FALSE, ...)
}
votes <- function(model) predict(model, dense_test, num.threads = threads)$predictions[, "1"]

report("lasso", cv.glmnet(train, y, family = "binomial", nfolds = 5),
       function(model) predict(model, test, s = "lambda.min")[, 1])
report("rf", forest(), votes)
report("rf-capped", forest(sample.fraction = c(3, 1) * mean(y)), votes)
report("gbm", gbm.fit(dense_train, y, distribution = "bernoulli", n.trees = 100,
                      interaction.depth = 3, shrinkage = 0.1, verbose = FALSE),
       function(model) predict(model, dense_test, n.trees = 100))
