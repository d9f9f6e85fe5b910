//! A text is differentiated only if it has lost no rule, or on request.

use tanjit_array::stablehlo::{Function, export, import};
use tanjit_array::{Array, control, lax};
use tanjit_core::{OrRaise, Result, catch, custom_jvp, grad, jit, jvp, stop_gradient, vmap};

use super::program;

const SQUARE: &str = "func.func @main(%x: <f64>) -> <f64> {
  %0 = stablehlo.multiply %x, %x : <f64>
  return %0 : <f64>
}";

fn apply(function: &Function, x: &Array) -> Array {
    function.call(std::slice::from_ref(x)).or_raise().remove(0)
}

fn slope(function: &Function, x: &Array) -> Result<Array> {
    catch(|| grad(|x: &Array| apply(function, x).sum())(x))
}

fn through_text(x: &Array, f: impl Fn(&Array) -> Array + Send + Sync) -> Function {
    import(&export(&jit(|x: Array| f(&x)).lower(x).unwrap()).unwrap()).unwrap()
}

#[test]
fn every_way_to_the_derivative_of_a_foreign_text_is_refused() {
    let (square, x) = (import(&program(SQUARE)).unwrap(), Array::scalar(3.0));
    let f = |x: &Array| apply(&square, x);
    let errors = [
        slope(&square, &x).unwrap_err(),
        square.value_and_grad(&[0]).unwrap_err(),
        catch(|| jvp(f, &x, &x)).unwrap_err(),
        catch(|| grad(|x: &Array| vmap(f)(x).sum())(&Array::from([1.0, 2.0]))).unwrap_err(),
        catch(|| grad(|x: &Array| control::fori_loop(0, 2, |_, y| f(&y), x))(&x)).unwrap_err(),
        slope(&through_text(&x, f), &x).unwrap_err(),
        slope(&import(&export(square.closure()).unwrap()).unwrap(), &x).unwrap_err(),
    ];
    for error in errors {
        assert!(["from_jax", "jax.grad(f)"].iter().all(|x| error.message().contains(x)), "{error}");
    }
}

#[test]
fn a_foreign_text_can_be_a_constant_or_be_taken_as_printed() {
    let (square, x) = (import(&program(SQUARE)).unwrap(), Array::scalar(3.0));
    assert_eq!(grad(|x: &Array| x * stop_gradient(apply(&square, x)))(&x).item::<f64>(), 9.0);
    assert_eq!(slope(&square.differentiate_as_printed(), &x).unwrap().item::<f64>(), 6.0);
}

#[test]
fn an_export_has_its_derivative_or_none() {
    let x = Array::from([[0.5, 0.25], [0.25, 0.75]]);
    let kept: [fn(&Array) -> Array; 4] = [
        |x| x.matmul(x.t()).tanh() / x.exp().sum(),
        |x| x.maximum(0.25).max_over(0) * x.cumsum(1) * x.prod(),
        |x| x.take_along_axis(Array::from([[1, 1], [0, 1]]), 1).log(),
        |x| control::scan(|c: Array, row: Array| (&c * &row, c.sin()), x.at(0), x).1,
    ];
    for f in kept {
        assert_eq!(slope(&through_text(&x, f), &x).unwrap(), grad(|x: &Array| f(x).sum())(&x));
    }
    let lost: [fn(&Array) -> Array; 4] = [
        |x| x * stop_gradient(x),
        |x| custom_jvp(|x: &Array| x.floor(), |x, t| (x.floor(), t.clone()))(x),
        |x| control::fori_loop(0, 2, |_, y| &y * stop_gradient(&y), x),
        |x| lax::eigh(x).unwrap()[0].clone(),
    ];
    for f in lost {
        assert!(slope(&through_text(&x, f), &x).unwrap_err().message().contains("from_jax"));
    }
}
