//! Links objects into shared libraries with a stand-in for the runtime, and runs their kernels.

use crate::expressions::{self, Number};
use crate::{CONTROL, EFFECTS, Test, module};
use kilnfort_abi::cpu::CpuPlace;
use kilnfort_abi::{ImageRecord, KernelRecord, List, kernel_flags, param_source};
use kilnfort_codegen::{GpuCode, Options, object};
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::process::Command;

pub const TESTS: &[Test] = tests![
    expressions_have_their_values,
    control_flow_and_memory,
    fibers_call_the_runtime,
    records_describe_the_image,
    independent_loops_are_vectorised_without_checks,
    long_functions_are_optimised_fully_only_on_request,
];

fn expressions_have_their_values() {
    for program in at_each_level(&expressions::text()) {
        for (number, (text, operands, expected, single)) in expressions::cases().enumerate() {
            let words: Vec<_> = operands.into_iter().map(bits).collect();
            let result = program.run(&format!("case_{number}"), &words)[0];
            if let Number::Near(expected) = expected {
                let (value, epsilon) = match single {
                    true => (f32::from_bits(result as u32).into(), f32::EPSILON.into()),
                    false => (f64::from_bits(result), f64::EPSILON),
                };
                assert!((value / expected - 1.0).abs() < 4.0 * epsilon, "{text} is {value}, not {expected}");
            } else {
                assert_eq!(result, bits(expected), "{text} is not {expected:?}");
            }
        }
    }
}

fn control_flow_and_memory() {
    for program in at_each_level(CONTROL) {
        assert_eq!(program.run("flow", &[5])[..5], [20 + 17 + 11 + 8, 5, 7, 307, 6765]);
        assert_eq!(program.run("sharing", &[])[..3], [5, 6, 611]);
        assert_eq!(program.kernel("sharing").static_shared_bytes, 32);
        assert_eq!(program.kernel("flow").static_shared_bytes, 0);
        assert_eq!(program.run("private_memory", &[64, 1]), Vec::from_iter(0..64));
        assert_eq!(program.run("updates", &[])[..4], [4f64.to_bits(), 4f64.to_bits(), 9, u32::MAX.into()]);

        let stride = 1i64 << 33;
        let out = program.run("addresses", &[4, -3i64 as u64, stride as u64]);
        for i in 1..=8 {
            let offset = out[i as usize - 1].wrapping_sub(out.as_ptr() as u64) as i64;
            assert_eq!(offset, (i - 1 + 2) * 8 + (4 + 2 + 3) * stride - 2 * 4000);
        }
        let out = program.run("strides", &[4, stride as u64]);
        for (address, i) in out.iter().zip([9, 6, 3, -3, -6, -9, -12, -15]) {
            assert_eq!(address.wrapping_sub(out.as_ptr() as u64) as i64, (4 - 2 * i - 1) * stride + i * 8);
        }
    }
}

fn fibers_call_the_runtime() {
    for program in at_each_level(EFFECTS) {
        let scaled = (8 * -2 + 8i64) as u64;
        assert_eq!(program.run("together", &[0.1f64.to_bits()])[..5], [3, 0, 1, 0.1f64.to_bits(), scaled]);
        assert_eq!((text(program.seen("seen_format")), program.seen("seen_word")), ("%s: %lld\n", scaled));
    }
}

fn records_describe_the_image() {
    let source = format!(
        "{EFFECTS}kernel @nest(%n: i32 = word 3, %s: ptr = result 1, %m: ptr = static \"host_data\" 64 managed, \
         %w: ptr = scratch) named \"a \\22loop\\22\" trip_words(3, 4) scratch_bytes 24 whole_block {{\n}}\n"
    );
    let program = Program::new(&source, &Options::default());
    // SAFETY: the constructor has stored the address of the library's image record.
    let image = unsafe { &*program.seen::<*const ImageRecord>("seen_image") };
    assert_eq!((image.abi_version, text(image.source_file)), (kilnfort_abi::VERSION, "effects \"100%\"\né.cuf"));
    let variants = items(&image.variants).iter().map(|v| (v.capability, v.is_cubin, items(&v.code)));
    assert_eq!(Vec::from_iter(variants), [(70, 0, &b"ptx\0"[..]), (90, 1, b"\x7fELF")]);
    assert_eq!((text(items(&image.exports)[0]), text(items(&image.imports)[0])), ("scaled_", "from_c"));

    let nest = program.kernel("nest");
    assert_eq!((text(nest.entry), text(nest.name), items(&nest.trip_words)), ("nest", "a \"loop\"", &[3, 4][..]));
    assert_eq!((nest.image, nest.flags, nest.scratch_bytes_per_block), (&raw const *image, 0, 24));
    let params = items(&nest.params);
    let described = params.iter().map(|param| (param.source, param.word, param.bytes, text(param.name)));
    use param_source::*;
    assert_eq!(
        Vec::from_iter(described),
        [(WORD, 3, 0, "n"), (RESULT, 1, 0, "s"), (MANAGED_COPY, 0, 64, "m"), (SCRATCH, 0, 0, "w")]
    );
    let variable = &items(&image.variables)[0].value;
    assert_eq!((variable.source, variable.host), (HOST_WORD, params[2].host.wrapping_add(16)));

    let memory = program.kernel("memory");
    assert_eq!((memory.max_threads, memory.static_shared_bytes, items(&memory.params)[0].source), (256, 4096, ADDRESS));
    use kernel_flags::*;
    assert_eq!(memory.flags, CPU_FIBERS | PRINTS | USES_HEAP | RECURSIVE);
    assert_eq!(program.kernel("together").flags, CPU_FIBERS | PRINTS);
}

fn independent_loops_are_vectorised_without_checks() {
    let source = module(
        "kernel @add(%a: ptr = word 0, %b: ptr = word 1) whole_block {
           var %i: i32, %x: f32
           for L0 %i from 1 by 1 trips block_dim.x independent {
             %x = load %b[%i from 1 by 4_i64]
             store %a[%i from 1 by 4_i64], round(%x * %x) + 1.0_f32
           }
         }",
    );
    let options = Options { keep_llvm_ir: true, ..Options::default() };
    let llvm = object(&source, &source, &[], &options).unwrap().llvm_ir.unwrap();
    assert!(llvm.contains("x float>") && !llvm.contains("memcheck"), "{llvm}");
}

fn long_functions_are_optimised_fully_only_on_request() {
    let step = "%x = load %b[%i from 1 by 4_i64]\nstore %a[%i from 1 by 4_i64], round(%x * %x)\n";
    let source = module(&format!(
        "kernel @add(%a: ptr = word 0, %b: ptr = word 1) whole_block {{
           var %i: i32, %x: f32
           for L0 %i from 1 by 1 trips block_dim.x independent {{
             {}
           }}
         }}",
        step.repeat(800)
    ));
    for thorough in [false, true] {
        let options = Options { keep_llvm_ir: true, thorough, ..Options::default() };
        let llvm = object(&source, &source, &[], &options).unwrap().llvm_ir.unwrap();
        assert_eq!((llvm.contains("x float>"), llvm.contains("optnone")), (thorough, !thorough));
    }
}

fn at_each_level(source: &str) -> [Program; 2] {
    [0, 3].map(|optimization| Program::new(source, &Options { optimization, line_info: true, ..Options::default() }))
}

struct Program(Library);

impl Program {
    fn new(source: &str, options: &Options) -> Self {
        let source = module(source);
        let variants = [(70, false, &b"ptx"[..]), (90, true, b"\x7fELF")].map(|(capability, is_cubin, code)| GpuCode {
            capability,
            is_cubin,
            code: code.to_vec(),
        });
        let folder = tempfile::tempdir().unwrap();
        let [compiled, library] = ["kernels.o", "kernels.so"].map(|name| folder.path().join(name));
        std::fs::write(&compiled, object(&source, &source, &variants, options).unwrap().code).unwrap();
        let runtime = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/targets/runtime.c");
        let flags = ["-shared", "-fPIC", "-Wl,--fatal-warnings,-z,text", runtime, "-lm", "-o"];
        assert!(Command::new("cc").arg(&compiled).args(flags).arg(&library).status().unwrap().success());
        // SAFETY: the library's only constructor stores a pointer.
        Self(unsafe { Library::new(&library) }.unwrap())
    }

    /// A variable of the stand-in runtime.
    fn seen<T: Copy>(&self, name: &str) -> T {
        // SAFETY: each caller names a variable of type `T`.
        unsafe { **self.0.get::<*const T>(name).unwrap() }
    }

    fn kernel(&self, name: &str) -> &KernelRecord {
        // SAFETY: a launcher has this type, and hands the stand-in its record, which lasts as long as the library.
        unsafe {
            self.0.get::<unsafe extern "C" fn(*mut u64)>(name).unwrap()(std::ptr::null_mut());
            &*self.seen::<*const KernelRecord>("seen_kernel")
        }
    }

    /// Calls the entry once, and gives the words that its first parameter points to.
    fn run(&self, name: &str, other_params: &[u64]) -> Vec<u64> {
        #[repr(align(64))]
        struct Shared([u8; 64]);
        let (mut fixed, mut dynamic, mut out) = (Shared([0; 64]), Shared([0; 64]), vec![0; 64]);
        let place = CpuPlace {
            thread_index: [1, 2, 3],
            block_index: [4, 5, 6],
            block_dim: [7, 8, 9],
            grid_dim: [10, 11, 12],
            static_shared: fixed.0.as_mut_ptr(),
            dynamic_shared: dynamic.0.as_mut_ptr(),
            dynamic_shared_bytes: 64,
        };
        let params = [&[out.as_mut_ptr() as u64], other_params].concat();
        // SAFETY: the variable is a pointer, and the kernels stay within the memory given here.
        unsafe {
            **self.0.get::<*mut *const CpuPlace>("current_place").unwrap() = &place;
            (self.kernel(name).cpu_entry)(params.as_ptr(), &place);
        }
        out
    }
}

fn bits(number: Number) -> u64 {
    match number {
        Number::I32(value) => (value as u32).into(),
        Number::I64(value) => value as u64,
        Number::F32(value) => value.to_bits().into(),
        Number::F64(value) | Number::Near(value) => value.to_bits(),
    }
}

fn items<T>(list: &List<T>) -> &[T] {
    // SAFETY: a record's list points to `len` constant items.
    unsafe { std::slice::from_raw_parts(list.items, list.len as usize) }
}

fn text<'a>(string: *const c_char) -> &'a str {
    // SAFETY: a record's strings end in NUL, and each test drops its library last.
    unsafe { CStr::from_ptr(string) }.to_str().unwrap()
}
