extern "C" {
    fn usleep(microseconds: u32) -> i32;
}

mod beach {
    pub struct Crab(pub u32);

    pub trait Rest {
        fn rest(&self) -> i32;
    }

    impl Rest for Crab {
        #[inline(never)]
        fn rest(&self) -> i32 {
            burrow(self.0) + 1 // @rest
        }
    }

    #[inline(always)]
    fn burrow(microseconds: u32) -> i32 {
        unsafe { super::usleep(microseconds) } // @burrow
    }
}

fn main() {
    let crab = beach::Crab(60000 * std::env::args().count() as u32);
    let result = beach::Rest::rest(&crab); // @main
    std::process::exit(result - 1);
}
