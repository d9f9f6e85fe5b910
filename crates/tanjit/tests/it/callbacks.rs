//! Calls of ordinary code from compiled programs.

use std::error::Error as _;
use std::sync::{Arc, Mutex};

use tanjit::backend::{Backend, Native, with_backend};
use tanjit::extend::{Callback, smallvec};
use tanjit::prelude::*;
use tanjit::stablehlo::{self, Externals};
use tanjit::{Error, ErrorKind, Stage, debug, linearize};

use crate::support::{assert_close, assert_fails, number, on_every_backend};

/// The numbers that a program has shown.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<f64>>>);

impl Seen {
    fn show(&self, x: &Array) {
        let seen = self.clone();
        debug::inspect(x, move |x| seen.0.lock().unwrap().extend(x.to_vec::<f64>()));
    }

    fn take(&self) -> Vec<f64> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

fn pure(callback: &Callback, x: &Array) -> Array {
    let results = callback.call_pure(&[x.into()], &[x.value().ty().clone()]);
    Array::from_value(results.unwrap().remove(0))
}

#[test]
fn effects_run_in_order_on_every_call() {
    on_every_backend(|| {
        let seen = Seen::default();
        let f = jit(|x: Array| {
            seen.show(&x);
            seen.show(&x);
            let step = |y: Array| {
                seen.show(&x);
                cond(y.gt(2.5), || seen.show(&-&y), || ());
                y + 1.0
            };
            while_loop(|y| y.lt(4.0), step, &x);
            seen.show(&number(9.0));
        });
        for _ in 0..2 {
            f(number(2.0));
            assert_eq!(seen.take(), [2.0, 2.0, 2.0, 2.0, -3.0, 9.0]);
        }
        f(number(5.0));
        assert_eq!(seen.take(), [5.0, 5.0, 9.0]);
    });
}

#[test]
fn a_loop_with_a_callback_is_compiled_whole() {
    let native: Arc<dyn Backend> = Arc::new(Native::new().unwrap());
    let seen = Seen::default();
    let f = jit(|x: Array| scan(|sum: Array, x: Array| (sum + &x, seen.show(&x)), number(0.0), x));
    let text = with_backend(&native, || f.lower(Array::from([1.0, 2.0]))?.explain(Stage::Kernels));
    let text = text.unwrap();
    assert!(text.contains("library calls: 1") && !text.contains("on the host"), "{text}");
}

#[test]
fn vmap_shows_each_element_that_gets_there() {
    on_every_backend(|| {
        let seen = Seen::default();
        let f = |x: &Array| {
            cond(x.gt(0.0), || seen.show(x), || ());
            2.0 * x
        };
        assert_close(jit(vmap(f))(&Array::from([1.0, -2.0, 3.0])), Array::from([2.0, -4.0, 6.0]));
        assert_eq!(seen.take(), [1.0, 3.0]);
    });
}

#[test]
fn derivatives_do_not_repeat_an_effect() {
    on_every_backend(|| {
        let seen = Seen::default();
        let square = |y: Array| {
            seen.show(&y);
            &y * &y
        };
        let fixed =
            |x: &Array| fori_loop(0, 2, |_, y| checkpoint(|y: &Array| square(y.clone()))(&y), x);
        assert_close(grad(fixed)(&number(2.0)), number(32.0));
        assert_eq!(seen.take(), [2.0, 4.0]);
        assert_close(jit(hessian(fixed))(&number(2.0)), number(48.0));
        assert_eq!(seen.take(), [2.0, 4.0]);

        let open = |x: &Array| while_loop(|y| y.lt(10.0), square, x);
        let (_, slope) = linearize(open, &number(2.0));
        assert_close(slope(&number(1.0)), number(32.0));
        assert_eq!(seen.take(), [2.0, 4.0]);
    });
}

#[test]
fn a_reverse_rule_can_show_cotangents() {
    on_every_backend(|| {
        let seen = Seen::default();
        let own = seen.clone();
        let backward = move |_: &(), cotangent: &Array| {
            own.show(cotangent);
            cotangent.clone()
        };
        let tap = custom_vjp(Array::clone, |x| (x.clone(), ()), backward);
        let f = |x: &Array| fori_loop(0, 2, |_, y: Array| 3.0 * tap(&y), x);
        assert_close(grad(f)(&number(1.0)), number(9.0));
        assert_eq!(seen.take(), [3.0, 9.0]);
    });
}

#[test]
fn a_pure_callback_computes_and_may_be_dropped() {
    on_every_backend(|| {
        let seen = Seen::default();
        let own = seen.clone();
        let double = Callback::new(move |x| {
            own.show(&Array::from_value(x[0].clone()));
            Ok(smallvec![&x[0] + &x[0]])
        });
        let f = jit(|x: Array| {
            pure(&double, &-&x);
            fori_loop(0, 2, |_, y| pure(&double, &y) + 1.0, x)
        });
        assert_close(f(Array::from([1.0, 2.0])), Array::from([7.0, 11.0]));
        assert_eq!(seen.take(), [1.0, 2.0, 3.0, 5.0]);
        let slope = grad(|x: &Array| pure(&double, x));
        assert_fails(ErrorKind::MissingRule, &["custom_jvp"], || slope(&number(1.0)));
    });
}

#[test]
fn the_error_of_a_callback_reaches_the_caller() {
    on_every_backend(|| {
        let check = Callback::new(|x| match x[0].element(0).to::<f64>() < 3.0 {
            true => Ok(x.into()),
            false => Err(Error::new(ErrorKind::Value, "too large").caused_by(std::fmt::Error)),
        });
        let f = jit(|x: Array| fori_loop(0, 2, |_, y| pure(&check, &y) + 1.0, x));
        let error = f.try_call(number(2.0)).unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Value, "too large"));
        assert!(error.source().unwrap().is::<std::fmt::Error>());
        assert_close(f(number(0.0)), number(2.0));

        let wrong = Callback::new(|_| Ok(smallvec![Array::from([1.0, 2.0]).into()]));
        let f = jit(|x: Array| pure(&wrong, &x));
        assert_fails(ErrorKind::Type, &["callback", "f64[2]"], || f(number(1.0)));
    });
}

#[test]
fn export_names_the_callback_that_it_refuses() {
    let f = jit(|x: Array| scan(|(), x: Array| ((), debug::print("x", x)), (), x));
    let error = stablehlo::export(&f.lower(Array::from([1.0])).unwrap()).unwrap_err();
    assert!(error.message().starts_with("`callback` runs on the host"), "{error}");
}

#[test]
fn an_imported_text_is_linked_to_its_externals() {
    let text = "func.func @main(%t: !stablehlo.token, %x: tensor<2xf64>) -> (!stablehlo.token, tensor<2xf64>) {
        %c = stablehlo.custom_call @tanjit.constant() {index = 0 : i64} : () -> tensor<2xf64>
        %y:2 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%t, %x, %c)
            {has_side_effect = true, mhlo.backend_config = {index = 0 : ui64}}
            : (!stablehlo.token, tensor<2xf64>, tensor<2xf64>) -> (!stablehlo.token, tensor<2xf64>)
        return %y#0, %y#1 : !stablehlo.token, tensor<2xf64>
    }";
    let (module, mut externals) = (stablehlo::Module::parse(text).unwrap(), Externals::default());
    let refusal = |externals: &Externals| module.import_with("main", externals).unwrap_err();
    assert!(refusal(&externals).message().contains("the constant 0"));
    externals.constants.push(Array::from([10.0, 20.0]));
    assert!(refusal(&externals).message().contains("from_jax"));
    externals.callbacks.push(Callback::new(|x| Ok(smallvec![x[0].clone(), &x[1] - &x[2]])));
    on_every_backend(|| {
        let f = module.import_with("main", &externals).unwrap();
        assert_eq!(f.call(&[Array::from([1.0, 2.0])]).unwrap(), [Array::from([-9.0, -18.0])]);
    });
}
