//! Custom calls of targets that are written here, against the structures of the C API.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::{slice, thread};

use tanjit::vmap;
use tanjit_array::Array;
use tanjit_array::stablehlo::{Externals, Function, Module, Targets};
use tanjit_core::{ErrorKind, Result};
use tanjit_pjrt::custom_call::abi::{self, CallFrame, Header, InContext, Status};
use tanjit_pjrt::custom_call::{Handlers, StateType, Target};

use super::{on_each_backend, program};
use crate::common::same;

const OK: Status = ptr::null_mut();
const TYPE_ID: i64 = 7;
static LIVE_STATES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// What the handlers on this thread have seen.
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn log(entry: impl ToString) {
    LOG.with_borrow_mut(|all| all.push(entry.to_string()));
}

/// # Safety
/// There are `len` items at `start`.
unsafe fn items<'a, T>(start: *const T, len: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len as usize) } }
}

/// The frame of a running handler.
struct Frame<'a>(&'a mut CallFrame);

impl Frame<'_> {
    fn api(&self) -> &'static abi::Api {
        // SAFETY: the table is static.
        unsafe { &*self.0.api }
    }

    /// The operands, and then the results.
    fn buffers(&self) -> Vec<abi::Buffer> {
        // SAFETY: the frame's lists are valid during the call.
        let list = |x: &abi::Buffers| unsafe { items(x.items, x.len).iter().map(|&x| *x) };
        list(&self.0.arguments).chain(list(&self.0.results)).collect()
    }

    /// The elements of a buffer of f64.
    fn floats(&self, position: usize) -> &'static mut [f64] {
        let buffer = self.buffers()[position];
        // SAFETY: no handler keeps them beyond its call, or takes one buffer twice at a time.
        unsafe {
            let len = items(buffer.dims, buffer.rank).iter().product::<i64>() as usize;
            assert!(buffer.dtype == 12 && (len < 2 || buffer.data.addr().is_multiple_of(16)));
            slice::from_raw_parts_mut(buffer.data.cast(), len)
        }
    }

    fn ask<T>(&self, function: abi::Function<InContext<T>>, fields: T) -> T {
        let header = Header::of::<InContext<T>>();
        let mut args = InContext { header, context: self.0.context, fields };
        // SAFETY: these are the function's arguments.
        assert_eq!(unsafe { function(&raw mut args) }, OK);
        args.fields
    }

    fn error(&self, message: &std::ffi::CStr) -> Status {
        let header = Header::of::<abi::ErrorCreate>();
        let mut args = abi::ErrorCreate { header, message: message.as_ptr(), code: 3 };
        // SAFETY: these are the function's arguments.
        unsafe { (self.api().error_create)(&raw mut args) }
    }

    fn state(
        &self,
        function: abi::Function<InContext<abi::StateArgs>>,
        stage: c_int,
        state: *mut f64,
    ) -> *mut f64 {
        self.ask(function, abi::StateArgs { stage, type_id: &TYPE_ID, state: state.cast() })
            .state
            .cast()
    }
}

/// The address of a handler of version 0.`$minor` that runs `$body`.
macro_rules! handler {
    ($minor:literal, $body:expr) => {{
        unsafe extern "C" fn handler(frame: *mut CallFrame) -> Status {
            // SAFETY: the frame and its extension are ours during the call.
            let frame = unsafe {
                if let Some(asked) =
                    (*frame).header.extension.cast::<abi::MetadataExtension>().as_ref()
                {
                    (*asked.metadata).version.minor = $minor;
                    return OK;
                }
                Frame(&mut *frame)
            };
            $body(frame)
        }
        NonNull::new(handler as *mut c_void).unwrap()
    }};
}

/// # Safety
/// `all` are the attributes of a running handler.
unsafe fn show(all: &abi::Attributes) -> String {
    // SAFETY: each value is of the kind that is listed for it.
    let entry = |i: usize| unsafe {
        let text = |x: &abi::ByteSpan| items(x.start, x.len as i64).escape_ascii().to_string();
        let size = |dtype| [0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8][dtype as usize];
        let numbers = |dtype, data, len| format!("{dtype}{:?}", items(data, len * size(dtype)));
        let value = *all.values.add(i);
        let value = match *all.kinds.add(i) {
            abi::SCALAR => {
                let x = *value.cast::<abi::Scalar>();
                format!("scalar {}", numbers(x.dtype, x.value, 1))
            }
            abi::ARRAY => {
                let x = *value.cast::<abi::Array>();
                format!("array {}", numbers(x.dtype, x.data, x.len as i64))
            }
            abi::STRING => text(&*value.cast()),
            _ => format!("({})", show(&*value.cast())),
        };
        format!("{}: {value}", text(&**all.names.add(i)))
    };
    (0..all.len as usize).map(entry).collect::<Vec<_>>().join("; ")
}

fn describe(frame: Frame<'_>) -> Status {
    // SAFETY: they are this call's.
    log(unsafe { show(&frame.0.attributes) });
    for buffer in frame.buffers() {
        // SAFETY: as above.
        log(format!("{} {:?}", buffer.dtype, unsafe { items(buffer.dims, buffer.rank) }));
    }
    OK
}

/// Sums in the order of memory, or refuses a negative number.
fn cumsum(frame: Frame<'_>) -> Status {
    let (x, mut total) = (frame.floats(0).to_vec(), 0.0);
    if x.iter().any(|&x| x < 0.0) {
        return frame.error(c"it is negative");
    }
    for (x, y) in x.iter().zip(frame.floats(1)) {
        total += x;
        *y = total;
    }
    OK
}

/// Adds 1 to the first element of a buffer that is both its operand and its last result.
fn bump(frame: Frame<'_>) -> Status {
    let buffers = frame.buffers();
    assert_eq!(buffers[0].data, buffers[buffers.len() - 1].data);
    frame.floats(0)[0] += 1.0;
    log(format!("{:?} {}", buffers[0].data, frame.ask(frame.api().run_id, 0)));
    OK
}

/// Negates through scratch memory, in a task that ends a future. It fails on a zero.
fn negate_later(frame: Frame<'_>) -> Status {
    unsafe extern "C" fn run(data: *mut c_void) {
        // SAFETY: it is the box below.
        unsafe { Box::from_raw(data.cast::<Box<dyn FnOnce()>>())() }
    }
    let (api, x, y) = (frame.api(), frame.floats(0), frame.floats(1));
    let request = abi::Allocate { size: size_of_val(x), alignment: 256, data: ptr::null_mut() };
    let abi::Allocate { size, data, .. } = frame.ask(api.allocate, request);
    assert!(data.addr().is_multiple_of(256));
    // SAFETY: the block has room for them.
    let scratch = unsafe { slice::from_raw_parts_mut(data.cast::<f64>(), x.len()) };
    scratch.copy_from_slice(x);
    let x = scratch.to_vec();
    frame.ask(api.free, abi::Free { size, data });

    let mut threads = 0;
    frame.ask(api.thread_count, &raw mut threads);
    assert!(threads >= 1 && frame.ask(api.device_ordinal, -1) == 0);
    let mut args = abi::FutureArgs { header: Header::of::<abi::FutureArgs>(), future: ptr::null() };
    // SAFETY: these are the function's arguments.
    unsafe { (api.future_create)(&raw mut args) };
    frame.0.future = args.future;
    let error = x.contains(&0.0).then(|| frame.error(c"it is zero"));
    let task: Box<dyn FnOnce()> = Box::new(move || {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = -x);
        let (header, future) = (Header::of::<abi::FutureError>(), args.future);
        // SAFETY: the future is set once.
        unsafe {
            match error {
                Some(error) => {
                    (api.future_set_error)(&mut abi::FutureError { header, future, error })
                }
                None => (api.future_set_available)(&raw mut args),
            }
        };
    });
    frame
        .ask(api.schedule, abi::Task { function: run, data: Box::into_raw(Box::new(task)).cast() });
    OK
}

/// Leaves 10 to the power of its stage as that stage's state.
fn make_state(frame: Frame<'_>) -> Status {
    LIVE_STATES.fetch_add(1, SeqCst);
    log(frame.0.stage);
    let state = Box::into_raw(Box::new(10f64.powi(frame.0.stage)));
    frame.state(frame.api().state_set, frame.0.stage, state);
    OK
}

unsafe extern "C" fn delete_state(state: *mut c_void) {
    LIVE_STATES.fetch_sub(1, SeqCst);
    // SAFETY: `make_state` made it.
    drop(unsafe { Box::from_raw(state.cast::<f64>()) });
}

fn sum_states(frame: Frame<'_>) -> Status {
    // SAFETY: `make_state` made them.
    let state = |stage| unsafe { *frame.state(frame.api().state_get, stage, ptr::null_mut()) };
    frame.floats(1)[0] = frame.floats(0)[0] + (0..3).map(state).sum::<f64>();
    OK
}

/// An untyped target of version 3, whose results are its operand and the last of its bytes.
unsafe extern "C" fn untyped(
    out: *const *mut f64,
    x: *const *const f64,
    bytes: *const u8,
    len: usize,
) {
    // SAFETY: the test calls it with these.
    unsafe { (**out, **out.add(1)) = (**x, f64::from(*bytes.add(len - 1))) };
}

fn lookup(name: &str) -> Result<Option<Target>> {
    let execute = match name {
        "describe" | "xla_describe" => handler!(3, describe),
        "cumsum" | "cpu_lgamma_ffi" => handler!(5, cumsum),
        "bump" => handler!(3, bump),
        "later" => handler!(3, negate_later),
        "stateful" => handler!(3, sum_states),
        "ancient" => handler!(0, describe),
        "untyped" => {
            // SAFETY: the tests call it with the operand and the results that it expects.
            return Ok(NonNull::new(untyped as *mut c_void).map(|x| unsafe { Target::untyped(x) }));
        }
        _ => return Ok(None),
    };
    let stage = (name == "stateful").then_some(handler!(3, make_state));
    let handlers = Handlers { instantiate: stage, prepare: stage, initialize: stage, execute };
    let info = abi::TypeInfo { header: Header::of::<abi::TypeInfo>(), deleter: Some(delete_state) };
    // SAFETY: the type and the handlers above keep to the contract.
    unsafe {
        let ty = StateType::new(NonNull::from(&TYPE_ID).cast(), NonNull::from(&info).cast());
        Target::ffi(handlers, Vec::from_iter(ty)).map(Some)
    }
}

/// A function of `%x` that returns `%y`, both of type `ty`, which `T` stands for in `body`.
fn import(ty: &str, body: &str) -> Result<Function> {
    let body = body.replace("call @", "stablehlo.custom_call @");
    let text = format!("func.func @main(%x: T) -> T {{\n{body}\nreturn %y : T }}");
    let mut externals = Externals::default();
    externals.targets = Some(Targets::new(lookup));
    Module::parse(&program(&text.replace('T', ty)))?.import_with("main", &externals)
}

fn apply(f: &Function, x: impl Into<Array>) -> Array {
    f.call(&[x.into()]).unwrap().remove(0)
}

const ALIAS: &str = "output_operand_aliases = [#stablehlo.output_operand_alias<operand_index = 0";

#[test]
fn attributes_of_every_kind_arrive_sorted() {
    let all = r#"{z = true, s = "a\FF\00", n = {b = 2 : ui8, a = {}}, f = 1.0 : f32, e = array<i64>,
        d = dense<3> : <2xi16>, c = array<f32: 2.0>, b = array<i32: 1, 2>, a = array<i1: true>}"#;
    let seen = "a: array 1[1]; b: array 4[1, 0, 0, 0, 2, 0, 0, 0]; c: array 11[0, 0, 0, 64]; \
        d: array 3[3, 0, 3, 0]; e: array 5[]; f: scalar 11[0, 0, 128, 63]; \
        n: (a: (); b: scalar 6[2]); s: a\\xff\\x00; z: scalar 1[1]";
    let spellings = [
        (format!(r#"backend_config = "", mhlo.backend_config = {all}"#), seen),
        (format!("api_version = 4 : i32, backend_config = {all}"), seen),
        (r#"api_version = 4 : i32, backend_config = "{k = 1 : i8}""#.into(), "k: scalar 2[1]"),
    ];
    for (config, seen) in spellings {
        let body = format!(
            "%t = stablehlo.create_token : !stablehlo.token
             %r = call @describe(%t, %x) {{has_side_effect = true, {config}}}
                : (!stablehlo.token, T) -> tuple<!stablehlo.token, <0x2xi8>>
             %y = stablehlo.negate %x : T"
        );
        let f = import("<2xf64>", &body).unwrap();
        on_each_backend(|| {
            apply(&f, [1.0, 2.0]);
            assert_eq!(LOG.take(), [seen, "17 []", "12 [2]", "17 []", "2 [0, 2]"]);
        });
    }
}

#[test]
fn a_pure_call_whose_results_are_unused_is_dropped() {
    let f = import("<f64>", "%r = call @describe(%x) : (T) -> T\n%y = stablehlo.negate %x : T");
    same(apply(&f.unwrap(), 1.0), -1.0);
    assert!(LOG.take().is_empty());
}

#[test]
fn arrays_lie_in_memory_as_their_layouts_say() {
    let layouts = |of_operand, of_result| {
        let body = format!(
            "%y = call @cumsum(%x) {{operand_layouts = [dense<{of_operand}> : <3xindex>],
                result_layouts = [dense<{of_result}> : <3xindex>]}} : (T) -> T"
        );
        import("<2x3x2xf64>", &body).unwrap()
    };
    let x = Array::from(Vec::from_iter((0..12).map(f64::from))).reshape(&[2, 3, 2]);
    let rotated = |x: &Array| tanjit_array::lax::transpose(x, &[1, 2, 0]).unwrap();
    let sums = |x: &Array| x.reshape(&[12]).cumsum(0);
    on_each_backend(|| {
        let y = apply(&layouts("[0, 2, 1]", "[2, 1, 0]"), x.clone());
        same(y.reshape(&[12]), sums(&rotated(&x)));
        let y = apply(&layouts("[2, 1, 0]", "[0, 2, 1]"), x.clone());
        same(rotated(&y).reshape(&[12]), sums(&x));
    });
}

#[test]
fn an_aliased_operand_is_kept_for_its_other_readers() {
    let body = format!(
        "%r:2 = call @bump(%x) {{{ALIAS}, output_tuple_indices = [1]>]}} : (T) -> (<0xf64>, T)
         %y = stablehlo.add %r#1, %x : T"
    );
    let (f, x) = (import("<3xf64>", &body).unwrap(), Array::from([1.0, 2.0, 3.0]));
    on_each_backend(|| same(apply(&f, x.clone()), [3.0, 4.0, 6.0]));
    same(x, [1.0, 2.0, 3.0]);
}

#[test]
fn a_loop_updates_its_carry_in_place_within_one_run() {
    let body = format!(
        "%zero = stablehlo.constant dense<0> : <i32>
         %n, %y = stablehlo.while(%i = %zero, %c = %x) : <i32>, T cond {{
           %end = stablehlo.constant dense<5> : <i32>
           %more = stablehlo.compare GE, %end, %i : (<i32>, <i32>) -> <i1>
           stablehlo.return %more : <i1>
         }} do {{
           %one = stablehlo.constant dense<1> : <i32>
           %next = stablehlo.add %i, %one : <i32>
           %d = call @bump(%c) {{{ALIAS}>]}} : (T) -> T
           stablehlo.return %next, %d : <i32>, T
         }}"
    );
    let f = import("<1000xf64>", &body).unwrap();
    let run = || {
        same(apply(&f, vec![1.0; 1000]).sum(), 1006.0);
        let seen = LOG.take();
        assert_eq!(seen, vec![seen[0].clone(); 6]);
        seen[0].split_once(' ').unwrap().1.to_owned()
    };
    assert_ne!(run(), run());
}

#[test]
fn it_is_batched_and_shared_among_threads() {
    let f = import("<3xf64>", "%s = call @cumsum(%x) : (T) -> T\n%y = call @later(%s) : (T) -> T");
    let f = f.unwrap();
    let check = |first: f64| {
        // Every other row starts between two multiples of 16 bytes.
        let x = Array::from(Vec::from_iter((0..15).map(|i| first + f64::from(i)))).reshape(&[5, 3]);
        on_each_backend(|| same(vmap(|row: &Array| apply(&f, row.clone()))(&x), -x.cumsum(1)));
    };
    thread::scope(|scope| {
        scope.spawn(|| check(1.0));
        check(100.0);
    });
}

#[test]
fn an_error_has_its_message() {
    for (target, x, cause) in [("cumsum", -1.0, "it is negative"), ("later", 0.0, "it is zero")] {
        let f = import("<f64>", &format!("%y = call @{target}(%x) : (T) -> T")).unwrap();
        on_each_backend(|| {
            let error = f.call(&[x.into()]).unwrap_err();
            let expected = format!("`@{target}` failed: INVALID_ARGUMENT: {cause}");
            assert!(error.message().contains(&expected), "{error}");
            same(apply(&f, 2.0).abs(), 2.0);
        });
    }
}

#[test]
fn states_last_as_long_as_their_stages() {
    let text = "%y = call @stateful(%x) : (T) -> T";
    drop(import("<f64>", text).unwrap());
    assert_eq!((LOG.take(), LIVE_STATES.load(SeqCst)), (vec!["0".to_owned()], 0));
    let f = import("<f64>", text).unwrap();
    on_each_backend(|| same(apply(&f, 0.5), 111.5));
    assert_eq!(LOG.take(), ["0", "1", "2", "1", "2"]);
    assert_eq!(LIVE_STATES.load(SeqCst), 1);
}

#[test]
fn an_untyped_target_gets_its_bytes() {
    let body = r#"%r:2 = call @untyped(%x) {api_version = 3 : i32, backend_config = "\00\C8"}
                    : (T) -> (T, T)
                  %y = stablehlo.subtract %r#1, %r#0 : T"#;
    on_each_backend(|| same(apply(&import("<f64>", body).unwrap(), 1.0), 199.0));
}

#[test]
fn a_target_serves_only_what_the_own_rule_refuses() {
    let own = import("<2xf64>", "%y = call @cpu_lgamma_ffi(%x) : (T) -> T").unwrap();
    same(apply(&own, [1.0, 2.0]), [0.0, 0.0]);
    let body = "%y = call @cpu_lgamma_ffi(%x) {mhlo.backend_config = {new = 1}} : (T) -> T";
    same(apply(&import("<2xf64>", body).unwrap(), [1.0, 2.0]), [1.0, 3.0]);
}

#[test]
fn what_cannot_be_called_is_refused() {
    use ErrorKind::{Type, Unsupported, Value};
    let cases = [
        ("@missing(%x) : (T) -> T", Unsupported, "`@missing` is not supported"),
        ("@xla_describe(%x) : (T) -> T", Unsupported, "`@xla_describe` is not supported"),
        ("@ancient(%x) : (T) -> T", Unsupported, "found one for 0.0"),
        ("@describe(%x) : (T) -> <2xi4>", Unsupported, "convert to a wider type"),
        ("@describe(%x) {mhlo.backend_config = {k = [1]}} : (T) -> T", Unsupported, "`k`"),
        ("@describe(%x) {unheard_of = 1} : (T) -> T", Unsupported, "`unheard_of`"),
        ("@describe(%x) {backend_config = \"x\"} : (T) -> T", Unsupported, "`api_version`"),
        ("@untyped(%x) {api_version = 4 : i32} : (T) -> T", Unsupported, "`api_version`"),
        ("@describe(%x) {result_layouts = [[1]]} : (T) -> T", Value, "a layout of 1 axes"),
        (&format!("@bump(%x) {{{ALIAS}>]}} : (T) -> <3xf64>"), Type, "of one type"),
        (&format!("@bump() {{{ALIAS}>]}} : () -> T"), Value, "does not name an operand"),
    ];
    for (call, kind, words) in cases {
        let body = format!("%r = call {call}\n%y = stablehlo.negate %x : T");
        let error = import("<2xf64>", &body).unwrap_err();
        assert!(error.kind() == kind && error.message().contains(words), "{call}: {error}");
    }
}
