! what: a branch to the `end` of a procedure that has internal ones closes its `declare`
! flags: -acc
subroutine fill(a, is_done)
  integer :: a(4)
  logical :: is_done
  !$acc declare copyout(a)
  !$acc kernels
  a = 7
  !$acc end kernels
  if (is_done) go to 99
  call complain()
contains
  subroutine complain()
    error stop 'the branch was not taken'
  end subroutine
99 end subroutine

program declare_and_labelled_end
  integer :: a(4) = 0
  call fill(a, .true.)
  if (any(a /= 7)) error stop 'not copied out'
  print '(a)', 'PASS'
end program
