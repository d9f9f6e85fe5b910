//! Operator dispatch, and what the examples `units` and `text` show.

#[path = "../../examples/text.rs"]
mod text;
#[path = "../../examples/units.rs"]
mod units;

use std::fmt;
use std::sync::Mutex;

use tanjit::backend::with_backend;
use tanjit::extend::{AVal, ArrayType, Traceable, Type, Value, register_add, register_sub};
use tanjit::prelude::*;
use tanjit::{ErrorKind, Stage};

use self::text::{feedback, greet, misfit, string, text};
use self::units::{METRE, SECOND, ball, energy, numbers, show, sqrt};
use crate::support::*;

#[test]
fn the_examples_run() {
    units::main().unwrap();
    text::main().unwrap();
}

#[test]
fn a_unit_error_is_found_while_tracing() {
    let add = jit(|(a, b): (Value, Value)| a + b);
    let error = add.lower((METRE.of(1.0), SECOND.of(1.0))).unwrap_err();
    assert_eq!(error.message(), "cannot add quantities in m and in s");
    assert_fails(ErrorKind::Type, &["subtract", "in 1 and in m"], || 2.0 - METRE.of(1.0));
}

#[test]
fn gradients_carry_units() {
    on_every_backend(|| {
        let (total, slopes) = jit(value_and_grad(energy))(&ball());
        assert_eq!(show(&total), "204.0 kg m^2 s^-2");
        let expected = ["102.0 m^2 s^-2", "19.5 kg m s^-2", "6.0 kg m s^-1", "20.0 kg m"];
        assert_eq!(slopes.each_ref().map(show), expected);
        let cube = |x: &Value| x * x * x;
        assert_eq!(show(&grad(grad(cube))(&METRE.of(2.0))), "12.0 m");
        assert_eq!(show(&jvp(cube, METRE.of(2.0), METRE.of(1.0)).1), "12.0 m^3");
    });
}

#[test]
fn units_leave_no_trace_in_the_machine_code() {
    let native = BACKENDS.last().unwrap();
    let plain = || ball().map(|value| numbers(&value).into());
    for stage in [Stage::Graph, Stage::Asm] {
        let code = |x| with_backend(native, || jit(energy).lower(x)?.explain(stage)).unwrap();
        assert_eq!(code(ball()), code(plain()));
    }
    // Cotangents may be summed at other moments, but the operations are the same.
    let operations = |x| {
        let mut names = primitives(&jit(grad(energy)).lower(x).unwrap().expand().unwrap().graph);
        names.sort();
        names
    };
    assert_eq!(operations(ball()), operations(plain()));
}

#[test]
fn quantities_mix_with_arrays_maps_and_loops() {
    on_every_backend(|| {
        let weights = Array::from([1.0, 2.0]);
        assert_eq!(show(&jit(|w: Array| w * METRE.of(3.0)).call(&weights)), "[3. 6.] m");
        assert_eq!(show(&(&weights / SECOND.of(2.0))), "[0.5 1. ] s^-1");

        let times = SECOND.of([1.0, 2.0]);
        let distance = |speed: &Value| scan(|x, dt| (x + speed * dt, ()), METRE.of(0.0), &times).0;
        let speeds = METRE.times(SECOND, -1).of(&weights);
        assert_eq!(show(&vmap(distance)(&speeds)), "[3. 6.] m");
        assert_eq!(show(&vmap(grad(distance))(&speeds)), "[3. 3.] s");
        let magnitude = |x: &Value| cond(numbers(&x.lt(METRE.of(0.0))), || -x, || x.clone());
        assert_eq!(show(&vmap(magnitude)(&METRE.of([-1.0, 2.0]))), "[1. 2.] m");
    });
}

#[test]
fn a_primitive_that_expands_takes_every_transform() {
    on_every_backend(|| {
        let areas = METRE.times(METRE, 1).of([4.0, 16.0]);
        assert_eq!(show(&sqrt(&areas)), "[2. 4.] m");
        assert_eq!(show(&vmap(grad(sqrt))(&areas)), "[0.25  0.125] m^-1");
        assert_eq!(show(&scan(|(), area| ((), sqrt(&area)), (), &areas).1), "[2. 4.] m");
    });
    assert_fails(ErrorKind::Type, &["square_root(f64[] in m)", "square of"], || {
        sqrt(&METRE.of(4.0))
    });
    let exported =
        tanjit::stablehlo::export(&jit(sqrt).lower(METRE.times(METRE, 1).of(4.0)).unwrap());
    assert!(exported.unwrap().contains("stablehlo.sqrt"));
}

#[test]
fn text_operators_are_staged() {
    on_every_backend(|| {
        let is_right = jit(|parts: &(Value, Value)| greet(parts).equal(text("Hi, Ada")));
        let verdict = |name| Array::from_value(is_right(&(text("Hi"), text(name)))).item::<bool>();
        assert!(verdict("Ada") && !verdict("Emmy"));
        let lowered = is_right.lower((text(""), text(""))).unwrap();
        assert_eq!(
            primitives(&lowered.graph),
            ["concatenate_text", "concatenate_text", "equal_text"]
        );
    });
}

#[test]
fn feedback_flows_back_in_the_order_of_the_uses() {
    on_every_backend(|| {
        let f = |(x, _): &(Value, Value)| [x + text("!"), text("?") + x, x.clone()];
        let (_, pullback) = vjp(f, (text("a"), text("unused")));
        let (on_x, on_unused) = pullback(&["first", "second", "third"].map(feedback));
        assert_eq!(string(&on_x), r#"first (in "a!"); second (in "?a"); third"#);
        assert_eq!(string(&on_unused), "");

        let repeated = |x: &Value| scan_steps(|all| (all + x, ()), text(""), 2).0;
        let (whole, pullback) = vjp(repeated, text("a"));
        assert_eq!(string(&whole), "aa");
        assert_eq!(string(&pullback(&feedback("no"))), r#"no (in "aa") (in "a"); no (in "aa")"#);
    });
}

#[test]
fn text_mixes_with_arrays_under_grad_and_vmap() {
    on_every_backend(|| {
        let (loss, (_, advice)) = jit(value_and_grad(misfit))(&(text("Hi"), text("Ada")));
        assert_eq!((loss, string(&advice)), (number(9.0), r#"be longer (in "Hi, Ada")"#));

        let list = text("").ty().batched(2, 0).unwrap();
        let names = list.stack(&[text("Ada"), text("Margaret")]).unwrap();
        let loss = |name: &Value| misfit(&(text("Hi"), name.clone()));
        assert_eq!(vmap(loss)(&names), Array::from([9.0, 4.0]));
        let remarks = |list: Value| {
            list.object::<Vec<Value>>()
                .unwrap()
                .iter()
                .map(|r| string(r).to_owned())
                .collect::<Vec<_>>()
        };
        let expected = [r#"be longer (in "Hi, Ada")"#, r#"be shorter (in "Hi, Margaret")"#];
        assert_eq!(remarks(vmap(grad(loss))(&names)), expected);
        let twice = |names: &Value| (vmap(loss)(names) + vmap(loss)(names)).sum();
        assert_eq!(
            remarks(grad(twice)(&names)),
            expected.map(|remark| format!("{remark}; {remark}"))
        );
    });
}

#[test]
fn a_batch_takes_just_its_own_elements() {
    let pair = METRE.of([1.0, 2.0]);
    let (ty, rows) = (pair.ty(), pair.ty().unstack(&pair).unwrap());
    assert_eq!(show(&ty.stack(&rows).unwrap()), "[1. 2.] m");
    let refusal = |elements: &[Value]| ty.stack(elements).unwrap_err().message().to_owned();
    assert_eq!(refusal(&rows[..1]), "expected 2 elements for f64[2], found 1");
    assert_eq!(refusal(&[1.0.into(), 2.into()]), "element 1: expected f64[], found ~i64[]");
    assert_eq!(ty.unstack(&rows[0]).unwrap_err().kind(), ErrorKind::Type);
}

#[test]
fn a_missing_or_second_rule_is_an_error() {
    assert_fails(ErrorKind::MissingRule, &["text", "`*`", "register_mul"], || text("a") * 2.0);
    assert_fails(ErrorKind::MissingRule, &["text", "`*`", "register_mul"], || {
        number(2.0) * text("a")
    });
    let error = register_add::<ArrayType>(|_, _| Ok(None)).err().unwrap();
    assert!(error.message().contains("already"), "{error}");
}

/// A value that is its own abstract value, in one of two domains.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Token<const DOMAIN: char>;

impl<const DOMAIN: char> fmt::Display for Token<DOMAIN> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{DOMAIN}")
    }
}

impl<const DOMAIN: char> AVal for Token<DOMAIN> {}

impl<const DOMAIN: char> Traceable for Token<DOMAIN> {
    fn abstract_value(&self) -> Type {
        Self.into()
    }
}

#[test]
fn the_traced_operand_is_asked_first_and_the_left_before_the_right() {
    static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let rule = |name: char, accepts: bool| {
        move |a: &Value, b: &Value| {
            CALLS.lock().unwrap().push(format!("{name}({}, {})", a.ty(), b.ty()));
            Ok(accepts.then(|| a.clone()))
        }
    };
    register_sub::<Token<'a'>>(rule('a', true)).unwrap();
    register_sub::<Token<'b'>>(rule('b', true)).unwrap();
    let declining = register_sub::<Token<'c'>>(rule('c', false)).unwrap();
    let [a, b, c]: [Value; 3] = [Token::<'a'>.into(), Token::<'b'>.into(), Token::<'c'>.into()];
    assert!(declining(&a, &a).unwrap().is_none());

    let f = jit(|[ta, tb, tc]: [Value; 3]| [&ta - &tb, &a - &tb, &ta - &b, 2.0 - &tb, tc - &ta]);
    for _ in 0..3 {
        f.call([&a, &b, &c]);
    }
    let expected =
        ["c(a, a)", "a(a, b)", "b(a, b)", "a(a, b)", "b(~f64[], b)", "c(c, a)", "a(c, a)"];
    assert_eq!(*CALLS.lock().unwrap(), expected);
    assert_fails(ErrorKind::Type, &["no rule for `-` accepts", "(c, c)"], || &c - &c);
}

#[test]
fn each_operator_reaches_its_own_rule() {
    use tanjit::Result;
    use tanjit::extend::*;

    type Rule = Box<dyn Fn(&Value, &Value) -> Result<Option<Value>> + Send + Sync>;
    type Row = (fn(Rule) -> Result<BinaryRule>, fn(&Value, &Value) -> Value, f64);
    type T = Token<'t'>;
    // The last column is what the operator makes of the arrays [2] and [3].
    let rows: [Row; 12] = [
        (register_add::<T>, |a, b| a + b, 5.0),
        (register_sub::<T>, |a, b| a - b, -1.0),
        (register_mul::<T>, |a, b| a * b, 6.0),
        (register_div::<T>, |a, b| a / b, 2.0 / 3.0),
        (register_pow::<T>, |a, b| a.pow(b), 8.0),
        (register_matmul::<T>, |a, b| a.matmul(b), 6.0),
        (register_eq::<T>, |a, b| a.equal(b), 0.0),
        (register_ne::<T>, |a, b| a.not_equal(b), 1.0),
        (register_lt::<T>, |a, b| a.lt(b), 1.0),
        (register_le::<T>, |a, b| a.le(b), 1.0),
        (register_gt::<T>, |a, b| a.gt(b), 0.0),
        (register_ge::<T>, |a, b| a.ge(b), 0.0),
    ];
    let (token, [two, three]) =
        (Value::from(Token::<'t'>), [2.0, 3.0].map(|x| Array::from([x]).into_value()));
    for (k, (register, operator, on_arrays)) in (0..).zip(rows) {
        register(Box::new(move |_, _| Ok(Some(number(f64::from(k)).into_value())))).unwrap();
        let read = |value| Array::from_value(value).astype(DType::F64).sum().item::<f64>();
        assert_eq!(read(operator(&token, &token)), f64::from(k));
        assert_eq!(read(operator(&two, &three)), on_arrays);
    }
}

/// Where a domain of intervals keeps their two ends, and what it says of that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Ends {
    Last,
    LastWithoutRank,
    First,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Intervals(ArrayType, Ends);

impl fmt::Display for Intervals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "intervals in {}", self.0)
    }
}

impl AVal for Intervals {
    fn representation(&self) -> Option<&ArrayType> {
        Some(&self.0)
    }

    fn batch_rank(&self) -> Option<usize> {
        (self.1 == Ends::Last).then(|| self.0.rank() - 1)
    }

    fn batched(&self, size: usize, axis: usize) -> tanjit::Result<Type> {
        let batch = self.0.batched(size, axis + usize::from(self.1 == Ends::First))?;
        Ok(Self(batch.array()?.clone(), self.1).into())
    }

    fn unbatched(&self, axis: usize) -> tanjit::Result<(usize, Type)> {
        let (size, element) = self.0.unbatched(axis + usize::from(self.1 == Ends::First))?;
        Ok((size, Self(element.array()?.clone(), self.1).into()))
    }
}

#[test]
fn no_map_cuts_through_the_elements_of_a_domain() {
    let held_in = |x: Array, ends| x.value().retype(&Intervals(x.ty().clone(), ends).into());
    let table = Array::from([[1.0, 2.0], [10.0, 30.0]]);
    let [last, silent, first] = [Ends::Last, Ends::LastWithoutRank, Ends::First]
        .map(|ends| held_in(table.clone(), ends).unwrap());
    let width = |x: &Value| numbers(x).at(1) - numbers(x).at(0);
    let of_all = |x: &Value| numbers(x).sum();

    assert_eq!(vmap_axes(width, -1, 0)(&last), Array::from([1.0, 20.0]));
    assert_eq!(numbers(&vmap_axes(Value::clone, 0, -1)(&last)), table);
    assert_fails(ErrorKind::Value, &["axis 1", "intervals"], || vmap_axes(width, 1, 0)(&last));
    assert_fails(ErrorKind::Value, &["axis 1"], || vmap_axes(Value::clone, 0, 1)(&last));
    let one = held_in(table.at(0), Ends::Last).unwrap();
    assert_fails(ErrorKind::Value, &["no axis 0"], || scan(|(), x| ((), of_all(&x)), (), &one));

    assert_eq!(vmap(width)(&silent), Array::from([1.0, 20.0]));
    assert_fails(ErrorKind::MissingRule, &["batch_rank"], || vmap_axes(width, -1, 0)(&silent));
    assert_fails(ErrorKind::MissingRule, &["batch_rank"], || {
        vmap_axes(Value::clone, 0, -1)(&silent)
    });

    assert_fails(ErrorKind::Type, &["held in f64[3,2]"], || vmap(width)(&first));
    assert_fails(ErrorKind::Type, &["held in"], || scan(|(), x| ((), width(&x)), (), &first));

    let lengths = METRE.of([[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(vmap_axes(of_all, -1, 0)(&lengths), Array::from([4.0, 6.0]));
}
