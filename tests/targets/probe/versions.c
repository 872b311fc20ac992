/* Two libraries define `answer`, each in its own version. The program asks for the second's. */
#ifdef ANSWER
int answer(void)
{
    return ANSWER;
}
#else
__asm__(".symver second_answer, answer@SECOND");
int second_answer(void);

int main(void)
{
    return second_answer() + second_answer();
}
#endif
