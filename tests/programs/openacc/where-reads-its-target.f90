! what: a masked assignment in a region reads an element of its target before it stores any
! flags: -acc
program main
  implicit none
  type fields
    integer(8), allocatable :: a(:)
  end type
  type(fields) :: q
  integer(8) :: b(0:2)
  integer :: l
  allocate (q%a(0:2))
  q%a = [4, 5, -6]
  b = q%a
  l = 0
  !$acc serial copy(q%a, b)
  where (q%a > 0) q%a = 7*q%a(l)
  where (b > 0) b = 7*b(l)
  !$acc end serial
  if (any(q%a /= [28, 28, -6])) error stop 'a component'
  if (any(b /= [28, 28, -6])) error stop 'an array'
  print '(a)', 'PASS'
end program
