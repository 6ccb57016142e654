//! Shuffles, votes and matches.

use crate::text::{Value, Writer, compute, list};
use crate::translate::WarpOperands;
use kilnfort_ir::{Type, WarpOperation};

pub fn operation(
    out: &mut Writer,
    op: WarpOperation,
    operands: WarpOperands,
    capability: u32,
) -> Result<Option<Value>, String> {
    let (mask, value) = (operands.mask.clone(), operands.value.clone());
    Ok(Some(match op {
        WarpOperation::Sync => {
            let mask = if mask.name.starts_with('%') { of_each_lane(out, &mask) } else { mask };
            out.call_void("llvm.nvvm.bar.warp.sync", &[mask], "");
            return Ok(None);
        }
        WarpOperation::ShuffleIndex => shuffle(out, "idx", operands),
        WarpOperation::ShuffleUp => shuffle(out, "up", operands),
        WarpOperation::ShuffleDown => shuffle(out, "down", operands),
        WarpOperation::ShuffleXor => shuffle(out, "bfly", operands),
        WarpOperation::Ballot => {
            let predicate = compute!(out, Type::Bool, "icmp ne {value}, 0");
            let votes = out.call(Type::I32, "llvm.nvvm.vote.ballot.sync", &[mask.clone(), predicate], "");
            // The hardware also counts lanes that make the call without being in the mask.
            compute!(out, Type::I32, "and {votes}, {}", mask.name)
        }
        WarpOperation::MatchAny | WarpOperation::MatchAll if capability < 70 => {
            return Err(format!("a warp match needs compute capability 70 or later, not {capability}: use -gpu=cc70"));
        }
        WarpOperation::MatchAny => {
            out.call(Type::I32, &format!("llvm.nvvm.match.any.sync.{}", value.ty), &[mask, value], "")
        }
        WarpOperation::MatchAll => {
            let name = format!("llvm.nvvm.match.all.sync.{}p", value.ty);
            let arguments = [mask, value];
            out.declare("{i32, i1}", &name, &arguments, "");
            let both = out.temporary(format_args!("call {{i32, i1}} @{name}({})", list(arguments)));
            compute!(out, Type::I32, "extractvalue {{i32, i1}} {both}, 0")
        }
        WarpOperation::ActiveMask => out.call(Type::I32, "llvm.nvvm.activemask", &[], ""),
    }))
}

/// The same mask, which holds the lane's own bit already, in a form that ptxas must take to differ between lanes.
///
/// It takes an active mask to be one value for all lanes that run together. But groups with different masks can merge in
/// a loop of atomics. It would then test only the first group's mask, and leave the rest of another waiting for ever.
fn of_each_lane(out: &mut Writer, mask: &Value) -> Value {
    let own = out.call(Type::I32, "llvm.nvvm.read.ptx.sreg.lanemask.eq", &[], "");
    compute!(out, Type::I32, "or {mask}, {}", own.name)
}

fn shuffle(out: &mut Writer, mode: &str, WarpOperands { mask, value, lane, width }: WarpOperands) -> Value {
    // PTX takes the bits that choose a segment, above the last lane that may be read; upwards, the first.
    let segment = compute!(out, Type::I32, "sub i32 32, {}", width.name);
    let segment = compute!(out, Type::I32, "shl {segment}, 8");
    let clamp = compute!(out, Type::I32, "or {segment}, {}", if mode == "up" { 0 } else { 31 });
    let name = format!("llvm.nvvm.shfl.sync.{mode}.i32");
    let exchange =
        |out: &mut Writer, word| out.call(Type::I32, &name, &[mask.clone(), word, lane.clone(), clamp.clone()], "");
    if value.ty.size() <= 4 {
        let word = out.widen_bits(&value, Type::I32);
        let word = exchange(out, word);
        return out.narrow_bits(&word, value.ty);
    }
    let low = out.reinterpret(&value, Type::I64);
    let high = compute!(out, Type::I64, "lshr {low}, 32");
    let [low, high] = [low, high].map(|half| {
        let word = out.cast("trunc", &half, Type::I32);
        let word = exchange(out, word);
        out.cast("zext", &word, Type::I64)
    });
    let high = compute!(out, Type::I64, "shl {high}, 32");
    let whole = compute!(out, Type::I64, "or {high}, {}", low.name);
    out.reinterpret(&whole, value.ty)
}
