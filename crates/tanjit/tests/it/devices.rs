//! Arrays and programs on the devices of a PJRT plugin. `scripts/test` installs one, and
//! runs the tests that need it.

use std::sync::Arc;

use tanjit::backend::{Devices, Sharding, backend_named, with_backend};
use tanjit::extend::{ArrayType, Value};
use tanjit::prelude::*;
use tanjit::{ErrorKind, FloatFormat, Result, Scalar, jit_on};

use crate::support::{assert_close, sample};

/// The devices of the plugin that `TANJIT_TEST_PLUGIN` names, or else four of the CPU's.
pub fn devices() -> Devices {
    let plugin = std::env::var("TANJIT_TEST_PLUGIN");
    Devices::open(plugin.as_deref().unwrap_or("cpu,cpu_device_count=4")).unwrap()
}

fn last_device() -> Devices {
    devices().select([devices().count() - 1]).unwrap()
}

fn home(x: &Array) -> Option<Devices> {
    x.placement().map(|placement| placement.0)
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = outcome else { panic!("expected an error that mentions {words:?}") };
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}

#[test]
fn what_is_no_plugin_is_refused() {
    let open = |path: &str| backend_named(&format!("pjrt:{path}"));
    assert_refused(open("/no/such/plugin.so"), ErrorKind::Io, "found no such file");
    assert_refused(open("Cargo.toml"), ErrorKind::Io, "cannot load the plugin");
    assert_refused(open("cpu,cpu_device_count=many"), ErrorKind::Value, "found `many`");
    assert_refused(backend_named("cuda"), ErrorKind::Value, "`pjrt:cuda`");
    // Some library that is loaded anyway.
    if let Ok(maps) = std::fs::read_to_string("/proc/self/maps") {
        let library = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
        assert_refused(open(library), ErrorKind::Backend, "without `GetPjrtApi`");
    }
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn arrays_of_every_dtype_come_back_as_they_went() {
    let formats = FloatFormat::NAMED.iter().filter(|format| format.bits() != 6);
    let names = "bool i2 i4 i8 i16 i32 i64 u2 u4 u8 u16 u32 u64 c64 c128";
    let others = names.split(' ').map(|name| name.parse().unwrap());
    let (devices, count) = (devices(), devices().count());
    for dtype in formats.map(|&format| DType::from(format)).chain(others) {
        for shape in [&[count, 3 * count, count][..], &[count, 0, count]] {
            let element = |k| Scalar::from_int(dtype, k as i128 % 11 - 5);
            let x = Value::from_fn(ArrayType::new(dtype, shape), element).unwrap();
            let x = Array::from_value(x);
            let split = (0..3).map(|axis| devices.split(&x, axis));
            for moved in split.chain([devices.put(&x), last_device().put(&x)]).map(Result::unwrap) {
                assert_eq!((moved.ty(), moved.to_bytes()), (x.ty(), x.to_bytes()));
            }
        }
    }
    let narrow = Array::zeros(&[2], FloatFormat::F6E2M3FN.into());
    assert_refused(devices.put(narrow), ErrorKind::Unsupported, "PJRT has no");
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn programs_run_where_their_arguments_are() -> Result<()> {
    let (device, x) = (last_device(), sample(&[2, 3]));
    let there = device.put(&x)?;
    let f = |x: &Array| (x.sin() * x).sum();
    for (result, expected) in [
        (&there + &x, &x + &x),
        (jit(f)(&there), f(&x)),
        (grad(f)(&there), grad(f)(&x)),
        (grad(|x| f(&device.put(x).unwrap()))(&there), grad(f)(&x)),
        (vmap(f)(&there), vmap(f)(&x)),
        (jit(|y: Array| y * &there)(x.clone()), &x * &x),
        (jit_on(device.backend(), f)(&x), f(&x)),
        (with_backend(device.backend(), || f(&x)), f(&x)),
    ] {
        assert_eq!((home(&result), home(&expected)), (Some(device), None));
        assert_close(result, expected);
    }
    let compiled = jit(f).lower(&there)?.compile()?;
    assert!(compiled.call([x.value().clone()])?[0].device_buffer().is_some());

    let native = backend_named("native")?;
    assert_eq!(home(&with_backend(&native, || &there + 1.0)), None);
    assert_eq!(there.to_host()?.as_slice(), x.as_slice::<f64>());
    assert!(Arc::ptr_eq(device.backend(), last_device().backend()));
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn only_an_argument_that_nothing_else_holds_is_used_up() -> Result<()> {
    let step = jit(|(x, y): (Array, Array)| (&x + &y, y * 2.0));
    // A large argument that is shared gets a compilation of its own.
    for size in [8, 1 << 18] {
        for devices in [last_device(), devices()] {
            let start = devices.split(Array::ones(&[size * devices.count()], DType::F64), 0)?;
            let (mut x, mut y) = step.call((&start, &start));
            let first = x.clone();
            for _ in 0..3 {
                (x, y) = step.call((x, y));
            }
            let (x, _) = step.call((x.clone(), x));
            for (array, expected) in [(start, 1.0), (first, 2.0), (x, 32.0), (y, 16.0)] {
                assert!(array.to_vec::<f64>().iter().all(|&element| element == expected));
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn split_arguments_give_the_results_of_whole_ones() -> Result<()> {
    let (devices, n) = (devices(), devices().count());
    let f = jit(|(x, w): (Array, Array)| {
        let loss = |w: &Array| x.matmul(w).tanh().square().mean();
        // Some of these the compiler would rather lay in tiles, or in unequal parts.
        let odd = [x.reshape(&[2, 2 * n * n]), x.at(1..), x.cumsum(0), x.t(), x.at(..0)];
        (x.exp(), value_and_grad(loss)(&w), odd.to_vec())
    });
    let (x, w) = (sample(&[2 * n, 2 * n]), sample(&[2 * n, 3]));
    let reversed = devices.select((0..n).rev())?;
    for (devices, axis) in [(devices, 0), (devices, 1), (reversed, 0)] {
        let found = f.call((devices.split(&x, axis)?, &w));
        if n > 1 {
            assert_eq!(found.0.placement(), Some((devices, Sharding::Split(axis))));
        }
        assert_eq!(found.1.0.placement(), Some((devices, Sharding::Replicated)));
        assert_close(found, f.call((&x, &w)));
    }
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn threads_share_a_program() {
    let f = jit_on(devices().backend(), |x: Array| x + 1);
    std::thread::scope(|scope| {
        for start in 0..4i64 {
            let f = &f;
            let count = move || (0..50).fold(Array::scalar(start), |x, _| f.call(x));
            scope.spawn(move || assert_eq!(count().item::<i64>(), start + 50));
        }
    });
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn mistakes_and_failures_are_errors() -> Result<()> {
    let (devices, n) = (devices(), devices().count());
    assert_refused(devices.select([n]), ErrorKind::Index, "there is no device");
    assert_refused(devices.select([0, 0]), ErrorKind::Value, "named twice");
    assert_refused(devices.select([]), ErrorKind::Value, "at least one");
    assert_refused(devices.split(sample(&[n]), 1), ErrorKind::Value, "along axis 1");
    if n > 1 {
        assert_refused(devices.split(sample(&[n + 1]), 0), ErrorKind::Value, "evenly");
        let (x, y) = (devices.put(sample(&[2]))?, last_device().put(sample(&[2]))?);
        assert_refused(tanjit::catch(|| x + y), ErrorKind::Value, "on the same devices");
    }

    let huge = jit_on(last_device().backend(), |x: Array| x.broadcast_to(&[1 << 24, 1 << 24]));
    let outcome = huge.try_call(sample(&[])).and_then(|result| result.wait());
    assert_refused(outcome, ErrorKind::OutOfMemory, "");

    // The plugin is still of use.
    assert_eq!((devices.put(Array::scalar(1))? + 1).item::<i32>(), 2);
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn an_exported_fma_is_rounded_once() -> Result<()> {
    let mut state = 1u64;
    let mut draw = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state as i64 as f64 * 2f64.powi((state >> 40) as i32 % 60 - 90)
    };
    let [a, b, c] = [(); 3].map(|()| Array::from_fn(&[20_000], |_| draw()));
    for dtype in [DType::F64, DType::F32] {
        let [a, b, c] = [&a, &b, &c].map(|x| x.astype(dtype));
        for c in [-(&a * &b), &c - &a * &b, c] {
            let found = fma(last_device().put(&a)?, &b, &c).to_host()?;
            assert_eq!(found, fma(&a, &b, &c));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a PJRT plugin"]
fn a_loop_that_the_host_drives_stacks_its_rows() {
    let step = |sum: Array, x: Array| {
        tanjit::debug::inspect(&x, drop);
        (&sum + x, 2 * sum)
    };
    let xs = last_device().put(Array::from([1.0, 2.0, 3.0])).unwrap();
    let found = jit(|xs: Array| scan(step, Array::scalar(0.0), xs))(xs);
    assert_eq!(found, (Array::scalar(6.0), Array::from([0.0, 2.0, 6.0])));
}

/// The test runs itself in new processes, which return from `main` while their device computes.
#[test]
#[ignore = "needs a PJRT plugin"]
fn a_process_may_exit_while_a_device_computes() {
    const IS_CHILD: &str = "TANJIT_TEST_EXITING_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        let x = last_device().put(Array::ones(&[600, 600], DType::F32)).unwrap();
        jit(|x: Array| fori_loop(0, 20, |_, x: Array| x.matmul(&x).tanh(), x))(x);
        return;
    }
    for _ in 0..3 {
        let child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "a_process_may_exit_while_a_device_computes"])
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        assert!(child.status.success(), "{child:?}");
    }
}
