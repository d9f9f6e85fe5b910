//! Values and gradients against those that PyTorch computed, at ordinary points and at kinks.

use std::collections::{BTreeMap, BTreeSet};

use tanjit::linalg::{self, Triangle};
use tanjit_array::harness::{Case, backends, check_close};
use tanjit_array::{Array, REGISTRY, Windows};
use tanjit_core::{ArrayType, OrRaise, Result, catch, vjp, with_backend};
use tanjit_math::{Complex64, DType, Scalar};

/// The arrays of one record, by their roles.
type Fixture = Vec<(&'static str, Array)>;

fn fixtures() -> BTreeMap<&'static str, Vec<Fixture>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for record in include_str!("../pytorch/fixtures.txt").split("\n\n").skip(1) {
        let (label, lines) = record.split_once('\n').unwrap();
        all.entry(label).or_default().push(lines.lines().map(parse).collect());
    }
    all
}

fn parse(line: &'static str) -> (&'static str, Array) {
    let mut words = line.split(' ');
    let [role, dtype, shape] = [(); 3].map(|()| words.next().unwrap());
    let dtype: DType = dtype.parse().unwrap();
    let shape: Vec<usize> =
        shape.trim_matches(['[', ']']).split(',').flat_map(str::parse).collect();
    let mut next = || words.next().unwrap().parse().unwrap();
    let element = |_: &[usize]| {
        let value = Complex64::new(next(), if dtype.is_complex() { next() } else { 0.0 });
        Scalar::from_complex(dtype, value)
    };
    (role, Array::tabulate(&ArrayType::new(dtype, &shape), element).unwrap())
}

fn compare(case: &Case, fixture: &Fixture) -> Result<()> {
    let all = |role: &str| -> Vec<Array> {
        fixture.iter().filter(|(own, _)| *own == role).map(|(_, x)| x.clone()).collect()
    };
    // PyTorch's complex cotangents and gradients are the conjugates of ours.
    let conjugates = |role: &str| all(role).iter().map(Array::conj).collect::<Vec<_>>();
    let (outputs, pull_back) = vjp(|xs| case.call(xs).or_raise(), all("input"));
    check_close(&outputs, &all("output"), 1e-13)?;
    // PyTorch cuts the series of digamma's slope short. Its exact values are tested with polygamma.
    let tolerance = if case.pytorch_label() == Some("digamma") { 1e-8 } else { 1e-12 };
    for (k, gradient) in pull_back(&conjugates("cotangent")).into_iter().enumerate() {
        if gradient.dtype().is_inexact() {
            let role = format!("gradient{k}");
            check_close(&[gradient], &conjugates(&role), tolerance).map_err(|e| e.context(role))?;
        }
    }
    Ok(())
}

/// The twins of functions whose primitives state values for what PyTorch refuses or lacks.
fn functions() -> Vec<Case> {
    let twin = |label, f: fn(&[Array]) -> Array| Case::new(move |x| Ok(f(x))).like_pytorch(label);
    vec![
        twin("cholesky", |x| linalg::cholesky(&x[0])),
        twin("eigvalsh", |x| linalg::eigvalsh(&x[0])),
        twin("eigh", |x| {
            let (values, vectors) = linalg::eigh(&x[0]);
            (&vectors * values.sin()).matmul(vectors.t().conj())
        }),
        twin("det", |x| linalg::det(&x[0])),
        twin("logdet", |x| linalg::slogdet(&x[0]).1),
        twin("solve", |x| linalg::solve(&x[0], &x[1])),
        twin("triangular", |x| linalg::solve_triangular(&x[0], &x[1], Triangle::LOWER)),
        twin("lu", |x| linalg::lu(&x[0]).1 + linalg::lu(&x[0]).2),
        twin("qr", |x| linalg::qr(&x[0]).0 + linalg::qr(&x[0]).1),
        twin("svdvals", |x| linalg::svdvals(&x[0])),
        twin("svd", |x| linalg::svd(&x[0]).0.matmul(linalg::svd(&x[0]).2)),
        twin("fma", |x| tanjit_array::fma(&x[0], &x[1], &x[2])),
        twin("cumprod", |x| x[0].cumprod(0)),
        twin("cummax", |x| x[0].cummax(0)),
        twin("max_pool", |x| x[0].max_pool(&[2, 2], &Windows::new())),
        twin("conv", |x| x[0].conv(&x[1], &Windows::new().strides(&[2, 1]).padding(&[(1, 1); 2]))),
    ]
}

#[test]
fn values_and_gradients_match() {
    let (fixtures, mut used, mut faults) = (fixtures(), BTreeSet::new(), Vec::new());
    for case in REGISTRY.iter().flat_map(|primitive| primitive.cases()).chain(functions()) {
        let Some(label) = case.pytorch_label() else { continue };
        used.insert(label);
        for (number, fixture) in fixtures.get(label).into_iter().flatten().enumerate() {
            for backend in backends() {
                if let Err(error) =
                    with_backend(backend, || catch(|| compare(&case, fixture))).flatten()
                {
                    faults.push(format!("{label} {number} on {}: {error}", backend.name()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(used, fixtures.into_keys().collect(), "the labels of the cases and of the fixtures");
}

#[test]
fn each_primitive_has_a_twin_or_stated_values_but_not_both() {
    let is_wrong = |cases: &[Case]| {
        let has_twin = cases.iter().any(|case| case.pytorch_label().is_some());
        has_twin == cases.iter().any(Case::states_values)
    };
    let wrong: Vec<_> =
        REGISTRY.iter().filter(|p| is_wrong(&p.cases())).map(|p| p.name()).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}
