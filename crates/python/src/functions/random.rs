//! Keys and distributions.

use tanjit::{Array, DType, random};

use super::{Table, table};

macro_rules! plain {
    ($($name:ident)*) => {
        table! { $($name(key: Array, shape: Vec<usize>, dtype: DType) => random::$name(&key, &shape, dtype);)* }
    };
}

pub static PLAIN: Table = plain!(bits uniform normal exponential gumbel laplace logistic cauchy);

pub static TABLE: Table = table! {
    key(seed: Array) => random::key(seed);
    split_key(key: Array, count: usize) => random::split(&key, count);
    fold_in(key: Array, data: Array) => random::fold_in(&key, data);
    uniform_in(key: Array, shape: Vec<usize>, dtype: DType, low: Array, high: Array) =>
        random::uniform_in(&key, low, high, &shape, dtype);
    truncated_normal(key: Array, shape: Vec<usize>, dtype: DType, low: Array, high: Array) =>
        random::truncated_normal(&key, low, high, &shape, dtype);
    randint(key: Array, shape: Vec<usize>, dtype: DType, low: Array, high: Array) =>
        random::randint(&key, low, high, &shape, dtype);
    bernoulli(key: Array, p: Array, shape: Vec<usize>) => random::bernoulli(&key, p, &shape);
    categorical(key: Array, logits: Array, axis: isize, shape: Vec<usize>) =>
        random::categorical(&key, &logits, axis, &shape);
    permutation(key: Array, n: usize) => random::permutation(&key, n);
    shuffle(key: Array, x: Array, axis: isize) => random::shuffle(&key, &x, axis);
    choice(key: Array, n: usize, shape: Vec<usize>, replace: bool, weights: Option<Array>) =>
        random::choice(&key, n, weights, replace, &shape);
    multivariate_normal(key: Array, mean: Array, cov: Array, shape: Vec<usize>) =>
        random::multivariate_normal(&key, &mean, &cov, &shape);
    random_gamma(key: Array, a: Array, shape: Vec<usize>, dtype: DType) => random::gamma(&key, a, &shape, dtype);
    log_gamma(key: Array, a: Array, shape: Vec<usize>, dtype: DType) => random::log_gamma(&key, a, &shape, dtype);
    random_beta(key: Array, a: Array, b: Array, shape: Vec<usize>, dtype: DType) =>
        random::beta(&key, a, b, &shape, dtype);
    dirichlet(key: Array, alpha: Array, shape: Vec<usize>, dtype: DType) => random::dirichlet(&key, &alpha, &shape, dtype);
    student_t(key: Array, freedom: Array, shape: Vec<usize>, dtype: DType) => random::student_t(&key, freedom, &shape, dtype);
    poisson(key: Array, rate: Array, shape: Vec<usize>) => random::poisson(&key, rate, &shape);
};
