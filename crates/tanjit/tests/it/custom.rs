//! Custom derivatives, and primitives that lack some rules.

use std::sync::Mutex;

use tanjit::extend::{
    EvalRule, ExpandRule, OrRaise, Primitive, Rules, Tangents, Type, Types, Value, Values, VjpRule,
    bind, bind_one, smallvec,
};
use tanjit::prelude::*;
use tanjit::{ErrorKind, Result};

use crate::support::*;

type Pair = (Array, Array);

/// `x * k`, with ten times the true derivative in `k`, to show that the rule was used.
fn scale_reverse(pair: &Pair) -> Array {
    let backward = |(x, k): &Pair, g: &Array| (g * k, 10 * g * x);
    custom_vjp(|(x, k): &Pair| x * k, |(x, k)| (x * k, (x.clone(), k.clone())), backward)(pair)
}

fn scale_forward(pair: &Pair) -> Array {
    custom_jvp(|(x, k): &Pair| x * k, |(x, k), (dx, dk)| (x * k, dx * k + 10 * dk * x))(pair)
}

#[test]
fn either_rule_gives_both_modes() {
    on_every_backend(|| {
        let pair = (number(2.0), number(3.0));
        for scale in [scale_forward, scale_reverse] {
            assert_eq!(jit(scale)(&pair), number(6.0));
            assert_eq!(grad(scale)(&pair), (number(3.0), number(20.0)));
            assert_eq!(jacfwd(scale)(&pair), (number(3.0), number(20.0)));
            assert_eq!(grad(&*jit(scale))(&pair), (number(3.0), number(20.0)));
            assert_eq!(
                hessian(scale)(&pair),
                ((number(0.0), number(1.0)), (number(10.0), number(0.0)))
            );
        }
    });
}

#[test]
fn a_rule_survives_scan_and_vmap() {
    on_every_backend(|| {
        let xs = Array::from([1.0, 2.0, 4.0]);
        for scale in [scale_forward, scale_reverse] {
            let twice = |x: &Array, k: &Array| scan_steps(|x| (scale(&(x, k.clone())), ()), x, 2).0;
            let total = |k: &Array| vmap(|x: &Array| twice(x, k))(&xs).sum();
            assert_eq!(grad(total)(&number(3.0)), number(420.0));
            assert_eq!(jacfwd(total)(&number(3.0)), number(420.0));
        }
    });
}

#[test]
fn a_reverse_rule_need_not_be_linear() {
    on_every_backend(|| {
        let clipped = custom_vjp(|x: &Array| x.clone(), |x| (x.clone(), ()), |(), g| g.tanh());
        let (xs, weights) = (sample(&[3]), Array::from([0.5, -2.0, 9.0]));
        assert_close(grad(|xs| (vmap(&clipped)(xs) * &weights).sum())(&xs), weights.tanh());
        assert_fails(ErrorKind::MissingRule, &["forward mode", "tanh"], || jvp(&clipped, &xs, &xs));
    });
}

#[test]
fn a_rule_may_call_its_own_function() {
    fn sine(x: &Array) -> Array {
        custom_jvp(
            |x: &Array| x.sin(),
            |x, t| (sine(x), 2 * t * sine(&(x + std::f64::consts::FRAC_PI_2))),
        )(x)
    }
    on_every_backend(|| assert_close(grad(grad(sine))(&number(0.5)), number(-4.0 * 0.5f64.sin())));
}

#[test]
fn a_rule_may_capture_what_its_function_captures() {
    let scale = |x: &Array, k: &Array| {
        let captured = k.clone();
        custom_jvp(|x: &Array| x * k, move |x, t| (x * &captured, 10 * t * &captured))(x)
    };
    on_every_backend(|| {
        let (ks, x) = (Array::from([1.0, 2.0]), number(5.0));
        assert_eq!(grad(|x| vmap(|k: &Array| scale(x, k))(&ks).sum())(&x), number(30.0));
        let compiled = jit(|(x, k): Pair| scale(&x, &k));
        assert_eq!(grad(|x: &Array| compiled.call((x, number(2.0))))(&x), number(20.0));
        assert_fails(ErrorKind::Tracer, &["captures"], || grad(|k| scale(&x, k))(&number(2.0)));
    });
}

#[test]
fn a_rule_of_the_wrong_type_is_refused() {
    let x = sample(&[3]);
    let summed = custom_jvp(|x: &Array| x.sin(), |x, t| (x.sin(), t.sum()));
    assert_fails(ErrorKind::Type, &["tangent", "f64[3]", "f64[]"], || jvp(summed, &x, &x));
    let unsummed = custom_vjp(|x: &Array| x.sum(), |x| (x.sum(), ()), |(), g| g.clone());
    assert_fails(ErrorKind::Type, &["custom_vjp", "cotangent", "f64[3]"], || grad(unsummed)(&x));
    let squared = custom_jvp(|x: &Array| x.sum(), |x, t| (x.sum(), (t * t).sum()));
    assert_fails(ErrorKind::MissingRule, &["linear"], || grad(squared)(&x));
}

#[test]
fn stop_gradient_holds_at_every_order_and_under_vmap() {
    on_every_backend(|| {
        let (f, xs) = (|x: &Array| x * x * stop_gradient(x), sample(&[2]));
        assert_close(vmap(grad(grad(f)))(&xs), 2 * &xs);
        assert_close(grad(|xs| vmap(f)(xs).sum())(&xs), 2 * &xs * &xs);
    });
}

/// The running sums of an `f64` vector, computed on the host. It has no forward or batching rule.
#[derive(Debug, PartialEq, Eq, Hash)]
struct RunningSum {
    has_reverse_rule: bool,
}

impl Primitive for RunningSum {
    fn name(&self) -> &str {
        "running_sum"
    }

    fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
        Ok(smallvec![inputs[0].clone()])
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules.offer::<dyn EvalRule>(self);
        if self.has_reverse_rule {
            rules.offer::<dyn VjpRule>(self);
        }
    }

    fn runs_on_host(&self) -> bool {
        true
    }
}

impl EvalRule for RunningSum {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        let x = Array::from_value(inputs[0].clone()).to_vec::<f64>();
        Ok(smallvec![
            Array::from_iter((1..=x.len()).map(|end| x[..end].iter().sum::<f64>())).into()
        ])
    }
}

impl VjpRule for RunningSum {
    fn vjp(&self, _: &[Value], _: &[Value], cotangents: &[Option<Value>]) -> Result<Tangents> {
        let g = Array::from_value(cotangents[0].clone().unwrap());
        Ok(smallvec![Some(g.matmul(lower_triangle(g.size())).into())])
    }
}

fn lower_triangle(size: usize) -> Array {
    Array::from_fn(&[size, size], |i| f64::from(i[1] <= i[0]))
}

fn running_sum(x: &Array, has_reverse_rule: bool) -> Array {
    Array::from_value(bind_one(RunningSum { has_reverse_rule }, [x.value()]).or_raise())
}

#[test]
fn a_host_primitive_with_only_a_reverse_rule_takes_every_transform() {
    on_every_backend(|| {
        let f = |x: &Array| running_sum(&x.sin(), true).square().sum();
        let plain = |x: &Array| lower_triangle(3).matmul(x.sin()).square().sum();
        assert_same_function(f, plain, &sample(&[2, 3]));
    });
}

#[test]
fn a_missing_rule_is_named_with_its_primitive() {
    let f = |x: &Array| running_sum(x, false).sum();
    assert_fails(ErrorKind::MissingRule, &["running_sum", "JvpRule"], || grad(f)(&sample(&[3])));
    let error = tanjit::stablehlo::export(&jit(f).lower(sample(&[3])).unwrap()).unwrap_err();
    assert!(error.message().contains("`running_sum` runs on the host"), "{error}");
}

static LOG: Mutex<Vec<f64>> = Mutex::new(Vec::new());

/// Appends a number to `LOG`.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Log;

impl Primitive for Log {
    fn name(&self) -> &str {
        "log_number"
    }

    fn output_types(&self, _: &[&Type]) -> Result<Types> {
        Ok(Types::new())
    }

    fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
        rules.offer::<dyn EvalRule>(self);
    }

    fn has_effect(&self) -> bool {
        true
    }
}

impl EvalRule for Log {
    fn eval(&self, inputs: &[Value], _: &[Type]) -> Result<Values> {
        LOG.lock().unwrap().push(inputs[0].element(0).to_f64());
        Ok(Values::new())
    }
}

#[test]
fn an_effect_happens_once_and_in_order() {
    let log = |x: &Array| drop(bind(Log, [x.value()]).or_raise());
    let logged = |f: &dyn Fn() -> Array| {
        f();
        std::mem::take(&mut *LOG.lock().unwrap())
    };
    let f = |x: &Array| {
        log(&number(7.0));
        log(&number(7.0));
        let step = |_, y: Array| {
            log(&y);
            log(x);
            y * x
        };
        fori_loop(0, 2, step, number(1.0))
    };
    on_every_backend(|| {
        let (x, expected) = (number(3.0), [7.0, 7.0, 1.0, 3.0, 3.0, 3.0]);
        assert_eq!(logged(&|| jit(|x: Array| (f(&x), x).1).call(&x)), expected);
        assert_eq!(logged(&|| grad(f)(&x)), expected);
        assert_eq!(logged(&|| grad(checkpoint(f))(&x)), expected);

        // A lane has only the effects of its own path.
        let countdown = |n: &Array| while_loop(|n| n.gt(0), |n| (log(&n), n - 1).1, n);
        assert_eq!(logged(&|| vmap(countdown)(&Array::from([2.0, 0.0, 1.0]))), [2.0, 1.0, 1.0]);
        let positive = |x: &Array| (cond(x.gt(0), || log(x), || ()), x.clone()).1;
        assert_eq!(logged(&|| vmap(positive)(&Array::from([2.0, -1.0, 5.0]))), [2.0, 5.0]);
    });
}

#[test]
fn a_rule_may_use_a_table_inside_any_loop_or_branch() {
    /// Multiplies by a constant array, which no graph holds until it is expanded.
    #[derive(Debug, PartialEq, Eq, Hash)]
    struct Weigh;

    impl Primitive for Weigh {
        fn name(&self) -> &str {
            "weigh"
        }

        fn output_types(&self, inputs: &[&Type]) -> Result<Types> {
            Ok(smallvec![inputs[0].clone()])
        }

        fn rules<'a>(&'a self, rules: &mut Rules<'a>) {
            rules.offer::<dyn ExpandRule>(self);
        }
    }

    impl ExpandRule for Weigh {
        fn expand(&self, inputs: &[Value]) -> Result<Values> {
            Ok(smallvec![&inputs[0] * Array::from([2.0, 3.0])])
        }
    }

    let weigh = |x: &Array| Array::from_value(bind_one(Weigh, [x.value()]).or_raise());
    on_every_backend(|| {
        let (x, limit) = (Array::from([1.0, 1.0]), Array::from([10.0, 20.0]));
        let step = |y: Array| fori_loop(0, 2, |i, y| cond(i.equal(0), || weigh(&y), || &y + &x), y);
        let last = while_loop(|y| weigh(y).lt(&limit).all(), step, &x);
        assert_eq!(last, Array::from([7.0, 13.0]));
    });
}
