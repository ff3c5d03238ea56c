//! LLVM IR, as text, to an object file or assembly.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;

use crate::Error;
use crate::api::{self, Owned, take};

pub struct Target<'a> {
    pub triple: &'a str,
    pub cpu: &'a str,
    pub features: &'a str,
    /// A pipeline in the syntax of `opt -passes`.
    pub passes: &'a str,
    /// The code generator's effort, from 0 to 3.
    pub effort: u8,
}

#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
}

const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const RETURN_STATUS: c_int = 2;

pub fn compile(ir: &str, target: &Target, output: Output) -> Result<Vec<u8>, Error> {
    let api = api::get()?;
    let [triple, cpu, features, passes] = [target.triple, target.cpu, target.features, target.passes]
        .map(|text| CString::new(text).expect("target descriptions hold no NUL"));
    // SAFETY: each object is used only after the call that made it succeeded and before its `Owned` drops.
    // The context owns the module and is private to this call, so threads can compile side by side.
    unsafe {
        let checked = |call: &mut dyn FnMut(*mut *mut std::ffi::c_char) -> c_int| {
            let mut message = null_mut();
            let failed = call(&mut message) != 0;
            let message = take(message, api.dispose_message);
            if failed { Err(Error::Rejected(message)) } else { Ok(()) }
        };
        let (mut found, mut module, mut code) = (null_mut(), null_mut(), null_mut());
        checked(&mut |message| (api.find_target)(triple.as_ptr(), &mut found, message))
            .map_err(|_| Error::UnknownTarget(target.triple.to_owned()))?;
        let machine = (api.create_machine)(
            found,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            target.effort.into(),
            POSITION_INDEPENDENT,
            DEFAULT_CODE_MODEL,
        );
        let machine = Owned(machine, api.dispose_machine);
        let context = Owned((api.create_context)(), api.dispose_context);
        let source = Owned((api.copy_buffer)(ir.as_ptr(), ir.len(), c"kernel".as_ptr()), api.dispose_buffer);
        checked(&mut |message| (api.parse)(context.0, source.0, &mut module, message))?;
        checked(&mut |message| (api.verify)(module, RETURN_STATUS, message))?;
        let layout = Owned((api.create_layout)(machine.0), api.dispose_layout);
        (api.set_triple)(module, triple.as_ptr());
        (api.set_layout)(module, layout.0);

        let options = Owned((api.create_pass_options)(), api.dispose_pass_options);
        let failure = (api.run_passes)(module, passes.as_ptr(), machine.0, options.0);
        if !failure.is_null() {
            return Err(Error::Rejected(take((api.error_message)(failure), api.dispose_error_message)));
        }
        checked(&mut |message| (api.emit)(machine.0, module, output as c_int, message, &mut code))?;
        let code = Owned(code, api.dispose_buffer);
        Ok(std::slice::from_raw_parts((api.buffer_start)(code.0), (api.buffer_size)(code.0)).to_vec())
    }
}
