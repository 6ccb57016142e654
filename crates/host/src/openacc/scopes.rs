//! Opening and closing runtime scopes, queues, and the directives that choose a device.

use super::codes;
use crate::frame::{Frame, Word};
use crate::{Outcome, spelling};
use kilnfort_abi::openacc::{UNSPECIFIED, device_type, operation, queue, scope_flags};
use kilnfort_sema::{Directive, DirectiveKind, Expr, ExprKind, Value, Wait};

const CURRENT_DEVICE: i64 = -1;

/// Closes the innermost `count` scopes.
pub(super) fn closing_lines(count: usize) -> Vec<String> {
    vec!["call kf__acc_end()".to_string(); count]
}

impl Frame<'_, '_> {
    pub(super) fn call_runtime(&mut self, routine: &str, arguments: &str) {
        self.emit(format!("call kf__acc_{routine}({arguments})"));
    }

    /// Opens the directive's scope, and makes it follow the queues that it waits for.
    ///
    /// Returns the condition under which its data clauses have any effect.
    pub(super) fn begin(&mut self, directive: &Directive, mut flags: i64, on_host: bool) -> Outcome<Vec<String>> {
        flags |= if on_host { scope_flags::ON_HOST } else { 0 };
        let word = self.word(&spelling::integer(flags));
        let host_flags = spelling::integer(flags | scope_flags::ON_HOST);
        for (condition, prefix) in [(&directive.condition, ".not. "), (&directive.on_host, "")] {
            if let Some(condition) = condition {
                let test = self.condition(condition)?;
                self.emit(format!("if ({prefix}{test}) {word} = {host_flags}"));
            }
        }
        self.begin_with(&word.to_string(), directive)?;
        let may_vary = on_host || directive.condition.is_some() || directive.on_host.is_some();
        Ok(may_vary.then(|| format!("{word} /= {host_flags}")).into_iter().collect())
    }

    fn begin_with(&mut self, flags: &str, directive: &Directive) -> Outcome {
        if let Some(device) = &directive.device_number {
            let device = self.integer(device)?;
            self.control(operation::EXPECT_DEVICE, UNSPECIFIED, &device.to_string());
        }
        let own_queue = match &directive.queue {
            None => spelling::integer(queue::SYNCHRONOUS),
            Some(None) => spelling::integer(queue::NO_VALUE),
            Some(Some(number)) => self.integer(number)?.to_string(),
        };
        self.call_runtime("begin", &format!("{flags}, {own_queue}, {}", self.site()));
        directive.waits.iter().try_for_each(|wait| self.follow_queues(wait))
    }

    fn follow_queues(&mut self, Wait { device, queues }: &Wait) -> Outcome {
        // Data that queued work writes must not look to the optimiser as if only this file could reach it.
        self.rewriter.gfortran_flags.insert("-fno-tree-pta");
        let device = self.integer_or(device.as_ref(), CURRENT_DEVICE)?;
        if queues.is_empty() {
            self.call_runtime("wait", &format!("{}, {device}", spelling::integer(queue::ALL)));
        }
        for awaited in queues {
            let awaited = self.integer(awaited)?;
            self.call_runtime("wait", &format!("{awaited}, {device}"));
        }
        Ok(())
    }

    /// Runs `work` in a scope with no queue, which stays open if it is `lasting`.
    pub(super) fn in_plain_scope(&mut self, lasting: bool, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let (flags, queue) = (spelling::integer(self.host_flag()), spelling::integer(queue::SYNCHRONOUS));
        self.call_runtime("begin", &format!("{flags}, {queue}, {}", self.site()));
        work(self)?;
        if !lasting {
            self.call_runtime("end", "");
        }
        Ok(())
    }

    pub(super) fn host_flag(&self) -> i64 {
        if self.rewriter.offloading.directives_on_host { scope_flags::ON_HOST } else { 0 }
    }

    pub(super) fn open_data_region(&mut self, directive: &Directive) -> Outcome {
        let is_active = self.begin(directive, 0, self.rewriter.offloading.directives_on_host)?;
        self.guarded(&is_active, |frame| frame.data_clauses(directive, &[]))
    }

    /// `enter data`, `exit data`, `update` and `wait`.
    pub(super) fn move_data(&mut self, directive: &Directive) -> Outcome {
        self.if_wanted(directive, |frame| {
            frame.begin_with(&spelling::integer(frame.host_flag()), directive)?;
            frame.data_clauses(directive, &[])?;
            frame.call_runtime("end", "");
            Ok(())
        })
    }

    /// `init`, `set` and `shutdown`.
    pub(super) fn control_device(&mut self, directive: &Directive) -> Outcome {
        let mut types = Vec::new();
        for name in &directive.device_types {
            types.push(match name.strip_prefix("acc_device_").unwrap_or(name) {
                "nvidia" | "tesla" | "gpu" => device_type::NVIDIA,
                "host" | "multicore" => device_type::HOST,
                "not_host" => device_type::NOT_HOST,
                "default" | "*" => device_type::DEFAULT,
                _ => {
                    let error = codes::DEVICE_TYPE
                        .error(directive.span, format!("'{name}' is not a device type that Kilnfort has"));
                    return Err(error.with_cure("write 'nvidia', 'host' or 'default'"));
                }
            });
        }
        let chooses_device = !types.is_empty() || directive.device_number.is_some();
        if types.is_empty() && (chooses_device || directive.kind != DirectiveKind::Set) {
            types.push(UNSPECIFIED);
        }
        let operation = match directive.kind {
            DirectiveKind::Init => operation::INIT,
            DirectiveKind::Shutdown => operation::SHUTDOWN,
            _ => operation::SET_DEVICE,
        };
        self.if_wanted(directive, |frame| {
            let number = frame.integer_or(directive.device_number.as_ref(), UNSPECIFIED)?;
            types.into_iter().for_each(|device_type| frame.control(operation, device_type, &number));
            if let Some(queue) = &directive.default_queue {
                let queue = frame.integer(queue)?;
                frame.control(operation::SET_DEFAULT_QUEUE, UNSPECIFIED, &queue.to_string());
            }
            Ok(())
        })
    }

    fn control(&mut self, operation: i64, device_type: i64, number: &str) {
        let (operation, device_type) = (spelling::integer(operation), spelling::integer(device_type));
        self.call_runtime("control", &format!("{operation}, {device_type}, {number}, {}", self.site()));
    }

    fn if_wanted(&mut self, directive: &Directive, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let condition = directive.condition.as_ref().map(|condition| self.condition(condition)).transpose()?;
        self.guarded(condition.as_slice(), work)
    }

    /// The value of an `if` or `self` clause, in parentheses.
    fn condition(&mut self, condition: &Expr) -> Outcome<String> {
        self.value(condition)?;
        Ok(match &condition.kind {
            ExprKind::Literal(Value::Logical(value)) => format!("(.{value}.)"),
            ExprKind::Convert(integer) => format!("(({}) /= 0)", self.text(integer)),
            _ => format!("({})", self.text(condition)),
        })
    }

    fn integer(&mut self, value: &Expr) -> Outcome<Word> {
        self.value(value)?;
        Ok(self.word(&self.text(value)))
    }

    pub(super) fn integer_or(&mut self, value: Option<&Expr>, default: i64) -> Outcome<String> {
        value.map_or(Ok(spelling::integer(default)), |value| self.integer(value).map(|word| word.to_string()))
    }
}
